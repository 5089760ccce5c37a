"""Checkpoints, signatures, summaries and the messages in files."""

import contextlib
import io
import os
import tempfile

import numpy as np
from recording import inner, numbers, raised, run


def case_printing_a_checkpoint(tf):
    show = inner(tf, "python.tools.inspect_checkpoint").print_tensors_in_checkpoint_file
    tf.Variable([1.0, 2.0], name="w")
    tf.Variable(3, name="step")
    text = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Saver().save(session, folder + "/model")
        with contextlib.redirect_stdout(text):
            for options in (("", True), ("w", False), ("", False, True), ("", False)):
                show(path, *options)
    return sorted(text.getvalue().splitlines())


def case_messages_are_parsed_from_bytes(tf):
    summary = run(tf, tf.summary.scalar("loss", 0.5))
    feature = tf.train.Feature(int64_list=tf.train.Int64List(value=[3]))
    example = tf.train.Example(features=tf.train.Features(feature={"n": feature}))
    graph_def, parsed_example, parsed_summary = tf.GraphDef(), tf.train.Example(), tf.Summary()
    graph_def.ParseFromString(tf.get_default_graph().as_graph_def().SerializeToString())
    parsed_example.ParseFromString(example.SerializeToString())
    parsed_summary.ParseFromString(summary)
    return [
        graph_def.node[-1].op,
        list(parsed_example.features.feature["n"].int64_list.value),
        parsed_summary.value[0].simple_value,
    ]


def case_checkpoint_bookkeeping(tf):
    tf.Variable(np.zeros((2, 3), np.int64), name="counts")
    saver = tf.train.Saver(max_to_keep=2)
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        paths = [saver.save(session, os.path.join(folder, "m"), step) for step in (1, 2)]
        twin = tf.train.Saver.from_proto(saver.as_saver_def())
        twin.set_last_checkpoints(paths)
        twin.save(session, os.path.join(folder, "m"), 3)
        kept = [os.path.basename(path) for path in twin.last_checkpoints]
        tf.train.update_checkpoint_state(folder, paths[1])
        reader = tf.train.load_checkpoint(folder)
        dtypes = {name: dtype.name for name, dtype in reader.get_variable_to_dtype_map().items()}
        latest = os.path.basename(tf.train.latest_checkpoint(folder))
        return [kept, latest, dtypes, reader.debug_string(), tf.train.checkpoint_exists(paths[0])]


def case_signatures(tf):
    examples, scores = tf.placeholder(tf.string, [None], "in"), tf.ones([1, 2], name="scores")
    saved = tf.saved_model
    made = [
        saved.classification_signature_def(examples, tf.constant(["a"], name="classes"), scores),
        saved.regression_signature_def(examples, scores),
    ]
    return [
        [[each.method_name, sorted(each.inputs), sorted(each.outputs)] for each in made],
        saved.get_tensor_from_tensor_info(made[1].outputs["outputs"]).name,
        raised(saved.regression_signature_def, scores, scores),
        raised(saved.regression_signature_def, examples, examples),
        raised(saved.classification_signature_def, examples, None, None),
        raised(saved.classification_signature_def, examples, scores, None),
        raised(saved.classification_signature_def, examples, None, tf.ones([1], tf.float64)),
    ]


def case_slim_summaries(tf):
    layers = tf.contrib.layers
    made = layers.summarize_tensors([tf.ones([], name="one"), tf.ones([2], name="many")])
    tf.add_to_collection(tf.GraphKeys.ACTIVATIONS, tf.nn.relu(tf.ones([2]), "active"))
    layers.summarize_activations()
    summaries = tf.get_collection(tf.GraphKeys.SUMMARIES)
    tags = [tf.Summary.FromString(each).value[0].tag for each in run(tf, summaries)]
    return [[each.op.type for each in made], tags]


def case_summaries(tf):
    with tf.name_scope("layer"):
        tf.summary.scalar("the loss", 1.5)
        tf.summary.scalar("the loss", 2, family="best")
        tf.summary.histogram("weights", [-1.0, 0.0, 0.5, 0.5, 300.0])
    tf.summary.image("pictures", numbers(4, 2, 3, 1), max_outputs=2)
    tf.summary.audio("sound", numbers(1, 4), 8000)
    tf.summary.text("note", tf.constant("hello"))
    merged = tf.summary.merge_all()
    values = tf.Summary.FromString(run(tf, merged)).value
    histogram = values[2].histo
    return {
        "name": merged.name,
        "tags": [value.tag for value in values],
        "scalars": [value.simple_value for value in values[:2]],
        "histogram": [list(histogram.bucket_limit), list(histogram.bucket), histogram.sum_squares],
        "pixels": run(tf, tf.image.decode_png(values[3].image.encoded_image_string)),
        "wave": values[5].audio.encoded_audio_string,
        "text": [values[6].metadata.plugin_data.plugin_name, list(values[6].tensor.string_val)],
        "nan": raised(run, tf, tf.summary.histogram("bad", [np.nan])),
    }
