"""A sentence classifier with flags, a vocabulary, summaries, and evaluation from a meta graph."""

import numpy as np
import tensorflow as tf
from tensorflow.contrib import learn

tf.flags.DEFINE_string("filter_sizes", "2,3", "Words that a filter spans")
tf.flags.DEFINE_integer("num_filters", 4, "Filters of each size")
tf.flags.DEFINE_float("keep_prob", 1.0, "Dropout")
FLAGS = tf.flags.FLAGS


def weight(*shape):
    return tf.Variable(np.random.normal(0, 0.3, shape), dtype=tf.float32, name="W")


def classify(words, vocabulary_size, keep_prob):
    length = words.shape[1].value
    embedded = tf.expand_dims(tf.nn.embedding_lookup(weight(vocabulary_size, 6), words), -1)
    pooled = []
    for size in map(int, FLAGS.filter_sizes.split(",")):
        with tf.name_scope(f"conv-maxpool-{size}"):
            conv = tf.nn.conv2d(embedded, weight(size, 6, 1, FLAGS.num_filters), [1] * 4, "VALID")
            bias = tf.Variable(tf.constant(0.1, shape=[FLAGS.num_filters]), name="b")
            h = tf.nn.relu(tf.nn.bias_add(conv, bias))
            pooled.append(tf.nn.max_pool(h, [1, length - size + 1, 1, 1], [1] * 4, "VALID"))
    features = tf.reshape(tf.concat(pooled, 3), [-1, FLAGS.num_filters * len(pooled)])
    with tf.name_scope("output"):
        scores = tf.nn.dropout(features, keep_prob) @ weight(features.shape[1], 2)
        tf.argmax(scores, 1, name="predictions")
    return scores


def main(_):
    np.random.seed(7)
    moods = np.random.randint(2, size=24)
    filler = ["the", "film", "was", "plot", "quite", "acting"]
    texts = [
        " ".join(np.random.permutation([["dull", "superb"][mood], *filler[: 2 + at % 4]]))
        for at, mood in enumerate(moods)
    ]
    vocabulary = learn.preprocessing.VocabularyProcessor(6)
    x = np.array(list(vocabulary.fit_transform(texts)))

    words = tf.placeholder(tf.int32, [None, 6], name="words")
    keep_prob = tf.placeholder(tf.float32, name="keep_prob")
    scores = classify(words, len(vocabulary.vocabulary_), keep_prob)
    loss = tf.losses.sparse_softmax_cross_entropy(moods, scores)
    global_step = tf.Variable(0, name="global_step", trainable=False)
    optimizer = tf.train.AdamOptimizer(0.02)
    grads_and_vars = optimizer.compute_gradients(loss)
    train_op = optimizer.apply_gradients(grads_and_vars, global_step=global_step)
    for grad, variable in grads_and_vars:
        tf.summary.histogram(f"{variable.op.name}/grad", grad)
        tf.summary.scalar(f"{variable.op.name}/sparsity", tf.nn.zero_fraction(grad))
    summaries = tf.summary.merge_all()

    with tf.Session() as sess:
        writer = tf.summary.FileWriter("runs", sess.graph)
        sess.run(tf.global_variables_initializer())
        for _ in range(8):
            feed = {words: x, keep_prob: FLAGS.keep_prob}
            _, value, summary = sess.run([train_op, loss, summaries], feed)
            step = tf.train.global_step(sess, global_step)
            writer.add_summary(summary, step)
            print(f"step {step} loss {value:.5f}")
        writer.close()
        path = tf.train.Saver(max_to_keep=2).save(sess, "runs/model", global_step=step)

    with tf.Session(graph=tf.Graph()) as sess:
        tf.train.import_meta_graph(path + ".meta").restore(sess, path)
        predictions = sess.graph.get_operation_by_name("output/predictions").outputs[0]
        print("predicted", sess.run(predictions, {"words:0": x, "keep_prob:0": 1.0}))


if __name__ == "__main__":
    tf.app.run()
