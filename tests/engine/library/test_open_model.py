"""`open_model` on whatever a user may point at."""

import gc
import gzip
import io
import os
import re
import shutil
import tarfile
import tempfile
import tracemalloc
import zipfile
from pathlib import Path

import cramjam
import numpy as np
import pytest
from model_files import WEIGHTS, write_all

import engine as tf
from engine.builders.base import add_op
from engine.formats import limits, records
from engine.formats.checkpoints import sorted_table
from engine.formats.checksum import masked_crc
from engine.formats.protobuf import protos, wire
from engine.library.loading import ModelError, open_model

SHARD = "v2/model-5.data-00000-of-00001"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    write_all(root)
    return root


@pytest.fixture(autouse=True)
def among_the_files(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "files"))


def weights_of(model, prefix=""):
    return model.session.run(f"{prefix}y:0", {f"{prefix}x:0": np.eye(2)}).tolist()


@pytest.mark.parametrize(
    ("paths", "format"),
    [
        ("frozen frozen/model.pb", "GraphDef"),
        ("text", "GraphDef (text)"),
        ("events", "event file"),
        ("v1 v1/model-5 v1/model-5.meta v1/checkpoint", "MetaGraph with a V1 checkpoint"),
        (f"v2 v2/model-5 v2/model-5.index {SHARD} v2/checkpoint", "MetaGraph with a V2 checkpoint"),
        ("saved saved/saved_model.pb saved/variables saved/variables/variables", "SavedModel"),
        ("zip zip/model.zip gztar/model.tar.gz", "SavedModel"),
    ],
)
def test_every_way_to_point_at_a_model(paths, format):
    for path in paths.split():
        model = open_model(path, prefix="net")
        assert (model.format, model.warnings) == (format, ())
        assert weights_of(model, "net/") == WEIGHTS.tolist()


@pytest.mark.parametrize(
    ("source", "change"),
    [
        ("frozen/model.pb", gzip.compress),
        ("frozen/model.pb", lambda data: gzip.compress(gzip.compress(data))),
        (
            "text/model.pbtxt",
            lambda data: b"\xef\xbb\xbf# A title\n\n" + data.replace(b"\n", b"\r\n"),
        ),
        ("text/model.pbtxt", lambda data: data + b"novelty { inner { size: 1 } }"),
    ],
)
def test_content_decides_and_not_the_name(source, change):
    Path("model.txt").write_bytes(change(Path(source).read_bytes()))
    assert weights_of(open_model("model.txt")) == WEIGHTS.tolist()


def test_an_any_of_an_unknown_type_in_text_is_skipped():
    graph = Path("text/model.pbtxt").read_text()
    info = "meta_info_def { any_info { [type.googleapis.com/other.Thing] { size: 3 } } }"
    Path("meta").write_text(f"{info} graph_def {{ {graph} }}")
    assert open_model("meta").format == "MetaGraph (text)"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"\x89HDF\r\n\x1a\n", "Keras HDF5"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"\x08\x07" + wire.delimited(2, b"maker") + wire.delimited(7, b""), "ONNX"),
        (b"\x80\x04pickle", "pickles are never loaded"),
        (tf.GraphDef(versions={"producer": 27}).SerializeToString(), "no nodes"),
        (records.frame(b"\xff an example"), "no graph"),
        (b"node { name: 'a'\nop: }\nnode {}", "line 2"),
        (b"node {" + b"attr { value { func { " * 5000, "nested too deeply"),
        (gzip.compress(b"abc" * 99)[:-9], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_for_what_it_is(content, cause):
    Path("bad.pb").write_bytes(content)
    with pytest.raises(ModelError, match=f"Cannot open bad.pb: .*{cause}"):
        open_model("bad.pb")


@pytest.mark.parametrize("path", ["frozen/model.pb", "text/model.pbtxt", "v2/model-5.meta"])
def test_a_cut_download(path):
    os.truncate(path, os.path.getsize(path) // 2)
    with pytest.raises(ModelError, match="cut short"):
        open_model(path)


def test_a_mistyped_path_and_wrong_choices():
    for arguments, message in (
        ({"path": "frozen/modle.pb"}, "Did you mean frozen/model.pb"),
        ({"path": "saved", "tags": "train"}, "Choose from: serve"),
        ({"path": "saved", "signature": "other"}, "Choose from: serving_default"),
        ({"path": "v2", "checkpoint": "model-6"}, "there is: v2/model-5"),
    ):
        with pytest.raises(ModelError, match=message):
            open_model(**arguments)


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda: os.remove(SHARD), f"{SHARD} is missing"),
        (lambda: os.remove("v2/model-5.index"), "model-5.index, is missing"),
        (lambda: os.truncate(SHARD, 9), f"{SHARD} is cut short"),
        (lambda: Path(SHARD).write_bytes(b"\1" + Path(SHARD).read_bytes()[1:]), "Checksum.* w in"),
        (lambda: Path("v2/model-5.index").write_text("version https://git-lfs"), "Git LFS"),
    ],
)
def test_a_graph_opens_without_its_damaged_weights(damage, warning):
    damage()
    model = open_model("v2/model-5.meta")
    assert re.search(warning, model.warnings[0])
    with pytest.raises(tf.errors.FailedPreconditionError):
        weights_of(model)


def test_a_stale_state_file_and_a_chosen_checkpoint():
    Path("v2/checkpoint").write_text('model_checkpoint_path: "C:\\\\old\\\\model-5"')
    assert any("v2/model-5 is used" in note for note in open_model("v2").notes)
    assert open_model("v2", checkpoint="v1").checkpoint.version == 1


def test_a_graph_takes_weights_by_name_from_beside_it():
    meta = tf.MetaGraphDef.FromString(Path("v2/model-5.meta").read_bytes())
    os.remove("v2/model-5.meta")
    tf.train.write_graph(meta.graph_def, "v2", "network.pb", as_text=False)
    assert weights_of(open_model("v2")) == WEIGHTS.tolist()


def test_a_checkpoint_alone_is_listed_without_reading_its_values():
    os.remove("v2/model-5.meta")
    Path(SHARD).write_bytes(Path(SHARD).read_bytes()[:-1] + b"!")
    model = open_model("v2")
    assert {op.name: op.outputs[0].sizes for op in model.graph.operations} == {
        "w": (2, 3),
        "words": (2,),
    }
    assert (model.warnings, model.session.run("w:0").tolist()) == ((), WEIGHTS.tolist())
    with pytest.raises(tf.errors.DataLossError, match="Checksum"):
        model.session.run("words:0")


def test_an_index_compressed_with_snappy(monkeypatch):
    entries = [(key, bytes(value)) for key, value in sorted_table.Table("v2/model-5.index")]
    write_plain = sorted_table._write_block

    def write_packed(file, block):
        plain = io.BytesIO()
        write_plain(plain, block)
        packed = bytes(cramjam.snappy.compress_raw(plain.getvalue()[:-5]))
        handle = wire.varint(file.tell()) + wire.varint(len(packed))
        file.write(packed + b"\1" + masked_crc(packed, b"\1").to_bytes(4, "little"))
        return handle

    monkeypatch.setattr(sorted_table, "_write_block", write_packed)
    with open("v2/model-5.index", "wb") as file:
        sorted_table.write_table(file, entries)
    assert weights_of(open_model("v2")) == WEIGHTS.tolist()


def test_large_weights_are_read_once_and_aligned():
    rng = np.random.default_rng(0)
    values = {"w" * length: rng.random((500, 500)) for length in range(1, 5)}
    for name, value in values.items():
        tf.constant(value, name=name)
    tf.train.export_meta_graph("large.meta")
    tracemalloc.start()
    model = open_model("large.meta")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * os.path.getsize("large.meta")
    for name, value in values.items():
        held = model.graph.by_name[name].attrs["value"]
        assert held.flags.aligned and not held.flags.writeable and (held == value).all()


def test_long_constants_in_text_are_read_exactly_and_leanly():
    value = np.random.default_rng(0).integers(0, 256, 200_000, np.uint8)
    value[-1] = ord("\\")
    tf.constant(value, name="c")
    text = Path(tf.train.write_graph(tf.get_default_graph(), ".", "long.pbtxt")).read_text()
    tracemalloc.start()
    model = open_model("long.pbtxt")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(text)
    Path("line.pbtxt").write_text(text.replace("\n", " ") + 'node { name: "n" op: "NoOp" }')
    for opened in (model, open_model("line.pbtxt")):
        np.testing.assert_array_equal(opened.session.run("c:0"), value)


def with_init_op(make):
    builder = tf.saved_model.Builder("hostile")
    builder.add_meta_graph_and_variables(tf.Session(), ["serve"], main_op=make())
    builder.save()
    return open_model("hostile")


def test_an_init_op_fills_a_table_from_an_asset_inside_an_archive():
    Path("words.txt").write_text("zero\none\n")
    table = tf.contrib.lookup.index_table_from_file("words.txt")
    found = table.lookup(tf.constant("one"))
    tf.saved_model.simple_save(
        tf.Session(), "lookup", {"a": found}, {"b": found}, tf.tables_initializer()
    )
    os.remove("words.txt")
    model = open_model(shutil.make_archive("packed", "zip", ".", "lookup"))
    assert (model.warnings, model.session.run(found.name)) == ((), 1)


def test_a_checkpoint_whose_prefix_is_a_folder():
    tf.Variable(3.0, name="w")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "hidden/")
    for path in ("hidden", "hidden/.meta", "hidden/.index"):
        assert open_model(path).session.run("w:0") == 3


def test_an_init_op_cannot_write_a_file():
    model = with_init_op(lambda: add_op("SaveV2", "written", ["a"], [""], [1.0]))
    assert "reaches outside" in model.warnings[0]
    assert not os.path.exists("written.index")


def test_an_init_op_cannot_read_another_file():
    model = with_init_op(
        lambda: add_op("RestoreV2", "v2/model-5", ["w"], [""], dtypes=[tf.float32])
    )
    assert "reaches outside" in model.warnings[0]


def test_an_endless_init_op_is_given_up(monkeypatch):
    monkeypatch.setattr(limits, "INIT_MILLISECONDS", 50)
    model = with_init_op(lambda: tf.while_loop(lambda x: x < 1, lambda x: x * 0, [0]).op)
    assert "was skipped" in model.warnings[0]


def test_an_init_op_that_cannot_run_is_skipped_in_the_library_too():
    path = Path("saved/saved_model.pb")
    model = protos.SavedModel.FromString(path.read_bytes())
    model.meta_graphs[0].graph_def.node.add(name="setup", op="CustomSetup")
    model.meta_graphs[0].collection_def["legacy_init_op"].node_list.value.append("setup")
    path.write_bytes(model.SerializeToString())
    session = tf.Session()
    with pytest.warns(UserWarning) as caught:
        tf.saved_model.loader.load(session, ["serve"], "saved")
    assert "'setup' was skipped" in str(caught[-1].message)
    assert session.run("w:0").tolist() == WEIGHTS.tolist()


def test_an_archive_writes_only_in_its_own_folder_and_leaves_nothing(monkeypatch):
    os.makedirs("temp/inner")
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("temp/inner"))
    with zipfile.ZipFile("climbing.zip", "w") as archive:
        archive.writestr("../../escaped", "text")
    with pytest.raises(ModelError, match="outside the archive's folder"):
        open_model("climbing.zip")
    with tarfile.open("linking.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, os.path.abspath("temp")
        archive.addfile(link)
        archive.add("frozen/model.pb", "link/model.pb")
    assert open_model("linking.tar").files == ("linking.tar/link/model.pb",)
    gc.collect()
    assert [path.name for path in Path("temp").rglob("*")] == ["inner"]


def test_archives_past_the_limits_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_FREELY", 1000)
    Path("bomb.gz").write_bytes(gzip.compress(bytes(10**7)))
    with pytest.raises(ModelError, match=r"unpacked size .* past the limit"):
        open_model("bomb.gz")
    data = Path("frozen/model.pb").read_bytes()
    for _ in range(limits.ARCHIVE_DEPTH + 1):
        data = gzip.compress(data)
    Path("nested").write_bytes(data)
    with pytest.raises(ModelError, match="nested more than"):
        open_model("nested")


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records_round_trip_and_report_damage(compression):
    written = [b"", os.urandom(5000), b"last"]
    with records.RecordWriter("records", compression) as writer:
        for record in written:
            writer.write(record)
    assert list(records.read_records("records", compression)) == written
    os.truncate("records", 3000)
    with pytest.raises(tf.errors.DataLossError, match="truncated record at 16"):
        list(records.read_records("records", compression))
