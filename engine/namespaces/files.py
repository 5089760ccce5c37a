"""Protobuf messages, graph files, checkpoints and SavedModels."""

from engine.namespaces.table import TOP, export

FRAMEWORK = "python.framework"


def _messages(module: str, names: str, *namespaces: str) -> None:
    """Offer message classes in their `_pb2` module, and in any other namespaces."""
    export("formats.protos", names, f"{module}_pb2", *namespaces)


_messages("core.framework.graph", "GraphDef", TOP)
_messages("core.framework.node_def", "NodeDef", TOP)
_messages("core.framework.attr_value", "AttrValue NameAttrList", TOP)
_messages("core.framework.summary", "HistogramProto Summary SummaryMetadata", TOP)
_messages("core.framework.summary", "Summary SummaryDescription", "summary")
_messages("core.framework.function", "FunctionDef FunctionDefLibrary GradientDef")
_messages("core.framework.op_def", "OpDef OpList")
_messages("core.framework.step_stats", "DeviceStepStats NodeExecStats StepStats")
_messages("core.framework.tensor", "TensorProto")
_messages("core.framework.tensor_shape", "TensorShapeProto")
_messages("core.framework.variable", "SaveSliceInfoDef VariableDef")
_messages("core.framework.versions", "VersionDef")
_messages(
    "core.framework.types",
    """DataType DT_INVALID DT_FLOAT DT_DOUBLE DT_INT32 DT_UINT8 DT_INT16 DT_INT8 DT_STRING
    DT_COMPLEX64 DT_INT64 DT_BOOL DT_QINT8 DT_QUINT8 DT_QINT32 DT_BFLOAT16 DT_QINT16 DT_QUINT16
    DT_UINT16 DT_COMPLEX128 DT_HALF DT_RESOURCE DT_VARIANT DT_UINT32 DT_UINT64""",
)
_messages("core.example.example", "Example SequenceExample", "train")
_messages(
    "core.example.feature",
    "BytesList Feature FeatureList FeatureLists Features FloatList Int64List",
    "train",
)
_messages(
    "core.protobuf.config",
    "ConfigProto GPUOptions GraphOptions OptimizerOptions RunMetadata RunOptions",
    TOP,
)
_messages("core.protobuf.meta_graph", "MetaGraphDef TensorInfo", TOP)
_messages("core.protobuf.meta_graph", "AssetFileDef CollectionDef SignatureDef")
_messages("core.protobuf.queue_runner", "QueueRunnerDef")
_messages("core.protobuf.rewriter_config", "RewriterConfig")
_messages("core.protobuf.saved_model", "SavedModel")
_messages("core.protobuf.saver", "SaverDef", "train")
_messages("core.util.event", "Event LogMessage SessionLog", TOP)
_messages("core.util.event", "Event SessionLog TaggedRunMetadata", "summary")
_messages("python.training.checkpoint_state", "CheckpointState")

export(
    "formats.tensors",
    "make_ndarray make_tensor_proto",
    TOP,
    "contrib.util",
    f"{FRAMEWORK}.tensor_util",
)
export("formats.tensors", "MakeNdarray=make_ndarray", f"{FRAMEWORK}.tensor_util")
export("formats.events", "summary_iterator", "train", "python.summary.summary_iterator")
export("formats.events", "EventsWriter", "python.pywrap_tensorflow")
export("library.importing", "import_graph_def", TOP, "graph_util", f"{FRAMEWORK}.importer")
