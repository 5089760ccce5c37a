"""Protobuf messages, graph files, checkpoints and SavedModels."""

from engine.namespaces.table import TOP, alias, export

FRAMEWORK = "python.framework"


def _messages(module: str, names: str, *namespaces: str) -> None:
    """Offer message classes in their `_pb2` module, and in any other namespaces."""
    export("formats.protobuf.protos", names, f"{module}_pb2", *namespaces)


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
    "formats.protobuf.tensors",
    "make_ndarray make_tensor_proto",
    TOP,
    "contrib.util",
    f"{FRAMEWORK}.tensor_util",
)
export("formats.protobuf.tensors", "MakeNdarray=make_ndarray", f"{FRAMEWORK}.tensor_util")
export("formats.events", "summary_iterator", "train", "python.summary.summary_iterator")
export("formats.events", "EventsWriter", "python.pywrap_tensorflow")
export("library.import_graph_def", "import_graph_def", TOP, "graph_util", f"{FRAMEWORK}.importer")
export(
    "library.saving.graph_util",
    """convert_variables_to_constants extract_sub_graph remove_training_nodes
    tensor_shape_from_node_def_name""",
    "graph_util",
    f"{FRAMEWORK}.graph_util",
    f"{FRAMEWORK}.graph_util_impl",
    "python.client.graph_util",
)

# Checkpoints and meta graphs
SAVER = "python.training.saver"

export("library.saving.saver", "Saver", "train", SAVER)
export("library.saving.meta_graph", "export_meta_graph import_meta_graph", "train", SAVER)
export("library.saving.meta_graph", "read_meta_graph_file", f"{FRAMEWORK}.meta_graph")
export("library.saving.meta_graph", "write_graph", "train", "io", f"{FRAMEWORK}.graph_io")
export(
    "formats.checkpoints.files",
    """checkpoint_exists generate_checkpoint_state_proto get_checkpoint_mtimes get_checkpoint_state
    latest_checkpoint remove_checkpoint update_checkpoint_state""",
    "train",
    SAVER,
    "python.training.checkpoint_management",
)
export(
    "formats.checkpoints.files",
    "NewCheckpointReader=open_checkpoint",
    "train",
    "python.pywrap_tensorflow",
    "python.training.training",
    "python.training.py_checkpoint_reader",
)
export(
    "library.saving.checkpoint_utils",
    "init_from_checkpoint list_variables load_checkpoint load_variable",
    "train",
    "contrib.framework",
    "python.training.checkpoint_utils",
)
export(
    "library.saving.checkpoint_utils",
    "assign_from_checkpoint_fn",
    "contrib.framework",
    "contrib.slim",
)

TOOLS = "library.saving.export_tools"
export(TOOLS, "freeze_graph freeze_graph_with_def_protos", "python.tools.freeze_graph")
export(TOOLS, "print_tensors_in_checkpoint_file", "python.tools.inspect_checkpoint")
export(TOOLS, "optimize_for_inference", "python.tools.optimize_for_inference_lib")
export(TOOLS, "strip_unused", "python.tools.strip_unused_lib")

# SavedModels


def _saved_model(module: str, names: str, inner: str) -> None:
    export(module, names, "saved_model", f"saved_model.{inner}", f"python.saved_model.{inner}")


_saved_model("library.saving.saved_model_builder", "SavedModelBuilder", "builder")
export("library.saving.saved_model_builder", "Builder=SavedModelBuilder simple_save", "saved_model")
export("library.saving.saved_model_builder", "main_op", "saved_model.main_op")
_saved_model(
    "library.saving.saved_model_loader",
    "contains_saved_model load maybe_saved_model_directory=contains_saved_model",
    "loader",
)
_saved_model("library.saving.signatures", "build_tensor_info get_tensor_from_tensor_info", "utils")
_saved_model(
    "library.saving.signatures",
    """build_signature_def classification_signature_def predict_signature_def
    regression_signature_def""",
    "signature_def_utils",
)
_saved_model(
    "library.saving.saved_model_constants", "EVAL GPU SERVING TPU TRAINING", "tag_constants"
)
_saved_model(
    "library.saving.saved_model_constants",
    """CLASSIFY_INPUTS CLASSIFY_METHOD_NAME CLASSIFY_OUTPUT_CLASSES CLASSIFY_OUTPUT_SCORES
    DEFAULT_SERVING_SIGNATURE_DEF_KEY PREDICT_INPUTS PREDICT_METHOD_NAME PREDICT_OUTPUTS
    REGRESS_INPUTS REGRESS_METHOD_NAME REGRESS_OUTPUTS""",
    "signature_constants",
)
_saved_model(
    "library.saving.saved_model_constants",
    """ASSETS_DIRECTORY ASSETS_KEY LEGACY_INIT_OP_KEY MAIN_OP_KEY SAVED_MODEL_FILENAME_PB
    SAVED_MODEL_FILENAME_PBTXT SAVED_MODEL_SCHEMA_VERSION VARIABLES_DIRECTORY VARIABLES_FILENAME""",
    "constants",
)
export("library.loading", "ModelError open_model")
alias("contrib.framework", "contrib.framework.python.framework.checkpoint_utils")
alias("python.pywrap_tensorflow", "pywrap_tensorflow")
alias("saved_model.signature_def_utils", "python.saved_model.signature_def_utils_impl")
