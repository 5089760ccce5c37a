"""The messages in TensorFlow's files, as far as we use them; `protos` turns them into classes.

A field is `NUMBER NAME TYPE`. `[T]` is a repeated field and `{K:V}` a map, and the fields after
`oneof NAME:` exclude each other. An enum lists its values in order from 0, or as `NAME=NUMBER`.
Fields left out here are kept as unknown fields in binary files, and skipped in text files.
"""

from typing import NamedTuple


class Part(NamedTuple):
    """Messages that are built together, when the first of them is needed."""

    needs: tuple[str, ...]
    enums: dict[str, str]
    messages: dict[str, str]


_DATA_TYPES = """FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32
    BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2
    FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2
    FLOAT4_E2M1FN"""

_GRAPH = Part(
    needs=(),
    enums={
        "DataType": "DT_INVALID "
        + " ".join(
            f"DT_{name}={number} DT_{name}_REF={number + 100}"
            for number, name in enumerate(_DATA_TYPES.split(), start=1)
        ),
        "FullTypeId": """TFT_UNSET TFT_VAR TFT_ANY TFT_PRODUCT TFT_NAMED TFT_FOR_EACH=20
            TFT_CALLABLE=100 TFT_BOOL=200 TFT_UINT8=201 TFT_UINT16=202 TFT_UINT32=203 TFT_UINT64=204
            TFT_INT8=205 TFT_INT16=206 TFT_INT32=207 TFT_INT64=208 TFT_HALF=209 TFT_FLOAT=210
            TFT_DOUBLE=211 TFT_COMPLEX64=212 TFT_COMPLEX128=213 TFT_STRING=214 TFT_BFLOAT16=215
            TFT_TENSOR=1000 TFT_ARRAY=1001 TFT_OPTIONAL=1002 TFT_LITERAL=1003 TFT_ENCODED=1004
            TFT_SHAPE_TENSOR=1005 TFT_DATASET=10102 TFT_RAGGED=10103 TFT_ITERATOR=10104
            TFT_MUTEX_LOCK=10202 TFT_LEGACY_VARIANT=10203""",
    },
    messages={
        "TensorShapeProto": "2 dim [TensorShapeProto.Dim], 3 unknown_rank bool",
        "TensorShapeProto.Dim": "1 size int64, 2 name string",
        "TensorProto": """1 dtype DataType, 2 tensor_shape TensorShapeProto, 3 version_number int32,
            4 tensor_content bytes, 5 float_val [float], 6 double_val [double], 7 int_val [int32],
            8 string_val [bytes], 9 scomplex_val [float], 10 int64_val [int64], 11 bool_val [bool],
            12 dcomplex_val [double], 13 half_val [int32],
            14 resource_handle_val [ResourceHandleProto], 15 variant_val [VariantTensorDataProto],
            16 uint32_val [uint32], 17 uint64_val [uint64], 18 float8_val bytes""",
        "ResourceHandleProto": """1 device string, 2 container string, 3 name string,
            4 hash_code uint64, 5 maybe_type_name string,
            6 dtypes_and_shapes [ResourceHandleProto.DtypeAndShape]""",
        "ResourceHandleProto.DtypeAndShape": "1 dtype DataType, 2 shape TensorShapeProto",
        "VariantTensorDataProto": "1 type_name string, 2 metadata bytes, 3 tensors [TensorProto]",
        "FullTypeDef": """1 type_id FullTypeId, 2 args [FullTypeDef],
            oneof attr: 3 s string, 4 i int64""",
        "AttrValue": """oneof value: 1 list AttrValue.ListValue, 2 s bytes, 3 i int64, 4 f float,
            5 b bool, 6 type DataType, 7 shape TensorShapeProto, 8 tensor TensorProto,
            9 placeholder string, 10 func NameAttrList""",
        "AttrValue.ListValue": """2 s [bytes], 3 i [int64], 4 f [float], 5 b [bool],
            6 type [DataType], 7 shape [TensorShapeProto], 8 tensor [TensorProto],
            9 func [NameAttrList]""",
        "NameAttrList": "1 name string, 2 attr {string:AttrValue}",
        "NodeDef": """1 name string, 2 op string, 3 input [string], 4 device string,
            5 attr {string:AttrValue}, 6 experimental_debug_info NodeDef.ExperimentalDebugInfo,
            7 experimental_type FullTypeDef""",
        "NodeDef.ExperimentalDebugInfo": """1 original_node_names [string],
            2 original_func_names [string]""",
        "OpDef": """1 name string, 2 input_arg [OpDef.ArgDef], 3 output_arg [OpDef.ArgDef],
            4 attr [OpDef.AttrDef], 5 summary string, 6 description string,
            8 deprecation OpDeprecation, 16 is_aggregate bool, 17 is_stateful bool,
            18 is_commutative bool, 19 allows_uninitialized_input bool,
            20 control_output [string], 21 is_distributed_communication bool""",
        "OpDef.ArgDef": """1 name string, 2 description string, 3 type DataType, 4 type_attr string,
            5 number_attr string, 6 type_list_attr string,
            7 handle_data [ResourceHandleProto.DtypeAndShape], 16 is_ref bool,
            17 experimental_full_type FullTypeDef""",
        "OpDef.AttrDef": """1 name string, 2 type string, 3 default_value AttrValue,
            4 description string, 5 has_minimum bool, 6 minimum int64,
            7 allowed_values AttrValue""",
        "OpDeprecation": "1 version int32, 2 explanation string",
        "OpList": "1 op [OpDef]",
        "FunctionDef": """1 signature OpDef, 3 node_def [NodeDef], 4 ret {string:string},
            5 attr {string:AttrValue}, 6 control_ret {string:string},
            7 arg_attr {uint32:FunctionDef.ArgAttrs}, 8 resource_arg_unique_id {uint32:uint32}""",
        "FunctionDef.ArgAttrs": "1 attr {string:AttrValue}",
        "GradientDef": "1 function_name string, 2 gradient_func string",
        "RegisteredGradient": "1 gradient_func string, 2 registered_op_type string",
        "FunctionDefLibrary": """1 function [FunctionDef], 2 gradient [GradientDef],
            3 registered_gradients [RegisteredGradient]""",
        "VersionDef": "1 producer int32, 2 min_consumer int32, 3 bad_consumers [int32]",
        "GraphDef": """1 node [NodeDef], 2 library FunctionDefLibrary, 3 version int32,
            4 versions VersionDef, 5 debug_info GraphDebugInfo""",
        "GraphDebugInfo": "1 files [string]",
    },
)

_META_GRAPH = Part(
    needs=("graph",),
    enums={
        "SaverDef.CheckpointFormatVersion": "LEGACY V1 V2",
        "VariableSynchronization": """VARIABLE_SYNCHRONIZATION_AUTO VARIABLE_SYNCHRONIZATION_NONE
            VARIABLE_SYNCHRONIZATION_ON_WRITE VARIABLE_SYNCHRONIZATION_ON_READ""",
        "VariableAggregation": """VARIABLE_AGGREGATION_NONE VARIABLE_AGGREGATION_SUM
            VARIABLE_AGGREGATION_MEAN VARIABLE_AGGREGATION_ONLY_FIRST_REPLICA""",
        "QueueRunnerDef.Code": """OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND
            ALREADY_EXISTS PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED
            OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED""",
    },
    messages={
        "SavedModel": "1 saved_model_schema_version int64, 2 meta_graphs [MetaGraphDef]",
        "MetaGraphDef": """1 meta_info_def MetaGraphDef.MetaInfoDef, 2 graph_def GraphDef,
            3 saver_def SaverDef, 4 collection_def {string:CollectionDef},
            5 signature_def {string:SignatureDef}, 6 asset_file_def [AssetFileDef],
            7 object_graph_def SavedObjectGraph""",
        "SavedObjectGraph": """1 nodes [SavedObject],
            2 concrete_functions {string:SavedConcreteFunction}""",
        "SavedObject": """1 children [TrackableObjectGraph.TrackableObject.ObjectReference],
            4 user_object SavedUserObject, 6 function SavedFunction, 7 variable SavedVariable,
            8 bare_concrete_function SavedBareConcreteFunction, 9 constant SavedConstant""",
        "TrackableObjectGraph": "1 nodes [TrackableObjectGraph.TrackableObject]",
        "TrackableObjectGraph.TrackableObject": """
            1 children [TrackableObjectGraph.TrackableObject.ObjectReference]""",
        "TrackableObjectGraph.TrackableObject.ObjectReference": """1 node_id int32,
            2 local_name string""",
        "SavedUserObject": "1 identifier string",
        "SavedVariable": "3 trainable bool",
        "SavedFunction": "1 concrete_functions [string]",
        "SavedBareConcreteFunction": "1 concrete_function_name string",
        "SavedConstant": "1 operation string",
        "SavedConcreteFunction": """2 bound_inputs [int32],
            3 canonicalized_input_signature StructuredValue, 4 output_signature StructuredValue""",
        "StructuredValue": """oneof kind: 11 float64_value double, 12 int64_value sint64,
            13 string_value string, 14 bool_value bool, 33 tensor_spec_value TensorSpecProto,
            51 list_value ListValue, 52 tuple_value TupleValue, 53 dict_value DictValue,
            54 named_tuple_value NamedTupleValue""",
        "TensorSpecProto": "1 name string, 2 shape TensorShapeProto, 3 dtype DataType",
        "ListValue": "1 values [StructuredValue]",
        "TupleValue": "1 values [StructuredValue]",
        "DictValue": "1 fields {string:StructuredValue}",
        "NamedTupleValue": "1 name string, 2 values [PairValue]",
        "PairValue": "1 key string, 2 value StructuredValue",
        "MetaGraphDef.MetaInfoDef": """1 meta_graph_version string, 2 stripped_op_list OpList,
            3 any_info google.protobuf.Any, 4 tags [string], 5 tensorflow_version string,
            6 tensorflow_git_version string, 7 stripped_default_attrs bool,
            8 function_aliases {string:string}""",
        "SaverDef": """1 filename_tensor_name string, 2 save_tensor_name string,
            3 restore_op_name string, 4 max_to_keep int32, 5 sharded bool,
            6 keep_checkpoint_every_n_hours float, 7 version SaverDef.CheckpointFormatVersion""",
        "CollectionDef": """oneof kind: 1 node_list CollectionDef.NodeList,
            2 bytes_list CollectionDef.BytesList, 3 int64_list CollectionDef.Int64List,
            4 float_list CollectionDef.FloatList, 5 any_list CollectionDef.AnyList""",
        "CollectionDef.NodeList": "1 value [string]",
        "CollectionDef.BytesList": "1 value [bytes]",
        "CollectionDef.Int64List": "1 value [int64]",
        "CollectionDef.FloatList": "1 value [float]",
        "CollectionDef.AnyList": "1 value [google.protobuf.Any]",
        "SignatureDef": """1 inputs {string:TensorInfo}, 2 outputs {string:TensorInfo},
            3 method_name string""",
        "TensorInfo": """2 dtype DataType, 3 tensor_shape TensorShapeProto,
            oneof encoding: 1 name string, 4 coo_sparse TensorInfo.CooSparse,
            5 composite_tensor TensorInfo.CompositeTensor""",
        "TensorInfo.CooSparse": """1 values_tensor_name string, 2 indices_tensor_name string,
            3 dense_shape_tensor_name string""",
        "TensorInfo.CompositeTensor": "2 components [TensorInfo]",
        "AssetFileDef": "1 tensor_info TensorInfo, 2 filename string",
        "VariableDef": """1 variable_name string, 2 initializer_name string, 3 snapshot_name string,
            4 save_slice_info_def SaveSliceInfoDef, 5 is_resource bool, 6 initial_value_name string,
            7 trainable bool, 8 synchronization VariableSynchronization,
            9 aggregation VariableAggregation""",
        "SaveSliceInfoDef": """1 full_name string, 2 full_shape [int64], 3 var_offset [int64],
            4 var_shape [int64]""",
        "QueueRunnerDef": """1 queue_name string, 2 enqueue_op_name [string],
            3 close_op_name string, 4 cancel_op_name string,
            5 queue_closed_exception_types [QueueRunnerDef.Code]""",
        "ValuesDef": "1 values [string], 2 external_values {string:string}",
        "ControlFlowContextDef": """oneof ctxt: 1 cond_ctxt CondContextDef,
            2 while_ctxt WhileContextDef""",
        "CondContextDef": """1 context_name string, 2 pred_name string, 3 pivot_name string,
            4 branch int32, 5 values_def ValuesDef, 6 nested_contexts [ControlFlowContextDef]""",
        "WhileContextDef": """1 context_name string, 2 parallel_iterations int32, 3 back_prop bool,
            4 swap_memory bool, 5 pivot_name string, 6 pivot_for_pred_name string,
            7 pivot_for_body_name string, 8 loop_exit_names [string], 9 values_def ValuesDef,
            10 loop_enter_names [string], 11 maximum_iterations_name string,
            12 nested_contexts [ControlFlowContextDef]""",
    },
)

_CHECKPOINT = Part(
    needs=("graph",),
    enums={"BundleHeaderProto.Endianness": "LITTLE BIG"},
    messages={
        "CheckpointState": """1 model_checkpoint_path string, 2 all_model_checkpoint_paths [string],
            3 all_model_checkpoint_timestamps [double], 4 last_preserved_timestamp double""",
        "TensorSliceProto": "1 extent [TensorSliceProto.Extent]",
        "TensorSliceProto.Extent": "1 start int64, oneof has_length_hack: 2 length int64",
        "BundleHeaderProto": """1 num_shards int32, 2 endianness BundleHeaderProto.Endianness,
            3 version VersionDef""",
        "BundleEntryProto": """1 dtype DataType, 2 shape TensorShapeProto, 3 shard_id int32,
            4 offset int64, 5 size int64, 6 crc32c fixed32, 7 slices [TensorSliceProto]""",
        "SavedSliceMeta": """1 name string, 2 shape TensorShapeProto, 3 type DataType,
            4 slice [TensorSliceProto]""",
        "SavedTensorSliceMeta": "1 tensor [SavedSliceMeta], 2 versions VersionDef",
        "SavedSlice": "1 name string, 2 slice TensorSliceProto, 3 data TensorProto",
        "SavedTensorSlices": "1 meta SavedTensorSliceMeta, 2 data SavedSlice",
    },
)

_EVENT = Part(
    needs=("graph",),
    enums={
        "DataClass": "DATA_CLASS_UNKNOWN DATA_CLASS_SCALAR DATA_CLASS_TENSOR "
        "DATA_CLASS_BLOB_SEQUENCE",
        "LogMessage.Level": "UNKNOWN DEBUGGING=10 INFO=20 WARN=30 ERROR=40 FATAL=50",
        "SessionLog.SessionStatus": "STATUS_UNSPECIFIED START STOP CHECKPOINT",
    },
    messages={
        "Event": """1 wall_time double, 2 step int64, oneof what: 3 file_version string,
            4 graph_def bytes, 5 summary Summary, 6 log_message LogMessage,
            7 session_log SessionLog, 8 tagged_run_metadata TaggedRunMetadata,
            9 meta_graph_def bytes""",
        "LogMessage": "1 level LogMessage.Level, 2 message string",
        "SessionLog": "1 status SessionLog.SessionStatus, 2 checkpoint_path string, 3 msg string",
        "TaggedRunMetadata": "1 tag string, 2 run_metadata bytes",
        "Summary": "1 value [Summary.Value]",
        "Summary.Value": """1 tag string, 7 node_name string, 9 metadata SummaryMetadata,
            oneof value: 2 simple_value float, 3 obsolete_old_style_histogram bytes,
            4 image Summary.Image, 5 histo HistogramProto, 6 audio Summary.Audio,
            8 tensor TensorProto""",
        "Summary.Image": """1 height int32, 2 width int32, 3 colorspace int32,
            4 encoded_image_string bytes""",
        "Summary.Audio": """1 sample_rate float, 2 num_channels int64, 3 length_frames int64,
            4 encoded_audio_string bytes, 5 content_type string""",
        "HistogramProto": """1 min double, 2 max double, 3 num double, 4 sum double,
            5 sum_squares double, 6 bucket_limit [double], 7 bucket [double]""",
        "SummaryDescription": "1 type_hint string",
        "SummaryMetadata": """1 plugin_data SummaryMetadata.PluginData, 2 display_name string,
            3 summary_description string, 4 data_class DataClass""",
        "SummaryMetadata.PluginData": "1 plugin_name string, 2 content bytes",
        "ProjectorConfig": """1 model_checkpoint_path string, 2 embeddings [EmbeddingInfo],
            3 model_checkpoint_dir string""",
        "EmbeddingInfo": """1 tensor_name string, 2 metadata_path string, 3 bookmarks_path string,
            4 tensor_shape [uint32], 5 sprite SpriteMetadata, 6 tensor_path string""",
        "SpriteMetadata": "1 image_path string, 2 single_image_dim [uint32]",
    },
)

_EXAMPLE = Part(
    needs=(),
    enums={},
    messages={
        "Example": "1 features Features",
        "SequenceExample": "1 context Features, 2 feature_lists FeatureLists",
        "Features": "1 feature {string:Feature}",
        "Feature": """oneof kind: 1 bytes_list BytesList, 2 float_list FloatList,
            3 int64_list Int64List""",
        "FeatureList": "1 feature [Feature]",
        "FeatureLists": "1 feature_list {string:FeatureList}",
        "BytesList": "1 value [bytes]",
        "FloatList": "1 value [float]",
        "Int64List": "1 value [int64]",
    },
)

_CONFIG = Part(
    needs=("graph",),
    enums={
        "OptimizerOptions.Level": "L1 L0=-1",
        "OptimizerOptions.GlobalJitLevel": "DEFAULT OFF=-1 ON_1=1 ON_2=2",
        "RewriterConfig.Toggle": "DEFAULT ON OFF AGGRESSIVE",
        "RewriterConfig.NumIterationsType": "DEFAULT_NUM_ITERS ONE TWO",
        "RewriterConfig.MemOptType": """DEFAULT_MEM_OPT NO_MEM_OPT MANUAL HEURISTICS
            SWAPPING_HEURISTICS RECOMPUTATION_HEURISTICS SCHEDULING_HEURISTICS""",
        "RunOptions.TraceLevel": "NO_TRACE SOFTWARE_TRACE HARDWARE_TRACE FULL_TRACE",
    },
    messages={
        "ConfigProto": """1 device_count {string:int32}, 2 intra_op_parallelism_threads int32,
            3 placement_period int32, 4 device_filters [string],
            5 inter_op_parallelism_threads int32, 6 gpu_options GPUOptions,
            7 allow_soft_placement bool, 8 log_device_placement bool,
            9 use_per_session_threads bool, 10 graph_options GraphOptions,
            11 operation_timeout_in_ms int64,
            12 session_inter_op_thread_pool [ThreadPoolOptionProto], 14 cluster_def ClusterDef,
            15 isolate_session_state bool, 16 experimental ConfigProto.Experimental""",
        "ConfigProto.Experimental": """1 collective_group_leader string, 3 executor_type string,
            4 recv_buf_max_chunk int32, 5 use_numa_affinity bool, 7 collective_nccl bool,
            9 disable_thread_spinning bool, 12 optimize_for_static_graph bool""",
        "ThreadPoolOptionProto": "1 num_threads int32, 2 global_name string",
        "ClusterDef": "1 job [JobDef]",
        "JobDef": "1 name string, 2 tasks {int32:string}",
        "GPUOptions": """1 per_process_gpu_memory_fraction double, 2 allocator_type string,
            3 deferred_deletion_bytes int64, 4 allow_growth bool, 5 visible_device_list string,
            6 polling_active_delay_usecs int32, 7 polling_inactive_delay_msecs int32,
            8 force_gpu_compatible bool, 9 experimental GPUOptions.Experimental""",
        "GPUOptions.Experimental": """1 virtual_devices [GPUOptions.Experimental.VirtualDevices],
            2 use_unified_memory bool, 3 num_dev_to_dev_copy_streams int32,
            4 collective_ring_order string, 5 timestamped_allocator bool""",
        "GPUOptions.Experimental.VirtualDevices": "1 memory_limit_mb [float]",
        "GraphOptions": """2 enable_recv_scheduling bool, 3 optimizer_options OptimizerOptions,
            4 build_cost_model int64, 5 infer_shapes bool, 6 place_pruned_graph bool,
            7 enable_bfloat16_sendrecv bool, 8 timeline_step int32, 9 build_cost_model_after int64,
            10 rewrite_options RewriterConfig""",
        "OptimizerOptions": """1 do_common_subexpression_elimination bool,
            2 do_constant_folding bool, 3 opt_level OptimizerOptions.Level,
            4 do_function_inlining bool, 5 global_jit_level OptimizerOptions.GlobalJitLevel,
            6 max_folded_constant_in_bytes int64""",
        "RewriterConfig": """1 layout_optimizer RewriterConfig.Toggle, 2 disable_model_pruning bool,
            3 constant_folding RewriterConfig.Toggle,
            4 memory_optimization RewriterConfig.MemOptType,
            7 arithmetic_optimization RewriterConfig.Toggle,
            8 dependency_optimization RewriterConfig.Toggle,
            9 loop_optimization RewriterConfig.Toggle,
            10 function_optimization RewriterConfig.Toggle, 11 debug_stripper RewriterConfig.Toggle,
            12 meta_optimizer_iterations RewriterConfig.NumIterationsType,
            13 shape_optimization RewriterConfig.Toggle, 14 remapping RewriterConfig.Toggle,
            15 scoped_allocator_optimization RewriterConfig.Toggle, 17 min_graph_nodes int32,
            18 pin_to_host_optimization RewriterConfig.Toggle, 19 disable_meta_optimizer bool,
            22 implementation_selector RewriterConfig.Toggle,
            23 auto_mixed_precision RewriterConfig.Toggle, 100 optimizers [string]""",
        "RunOptions": """1 trace_level RunOptions.TraceLevel, 2 timeout_in_ms int64,
            3 inter_op_thread_pool int32, 5 output_partition_graphs bool,
            7 report_tensor_allocations_upon_oom bool""",
        "RunMetadata": "1 step_stats StepStats, 3 partition_graphs [GraphDef]",
        "StepStats": "1 dev_stats [DeviceStepStats]",
        "DeviceStepStats": "1 device string, 2 node_stats [NodeExecStats]",
        "NodeExecStats": """1 node_name string, 2 all_start_micros int64,
            3 op_start_rel_micros int64, 4 op_end_rel_micros int64, 5 all_end_rel_micros int64,
            8 timeline_label string, 9 scheduled_micros int64, 10 thread_id uint32""",
    },
)

_SPLIT = "1 feature_id int32, 3 left_id int32, 4 right_id int32, 5 dimension_id int32"
_TREES = Part(
    needs=(),
    enums={},
    messages={
        "TreeEnsemble": "1 trees [Tree], 2 tree_weights [float]",
        "Tree": "1 nodes [Tree.Node]",
        "Tree.Node": """oneof node: 1 leaf Tree.Leaf, 2 bucketized_split Tree.BucketizedSplit,
            3 categorical_split Tree.CategoricalSplit""",
        "Tree.Leaf": "3 scalar float, oneof leaf: 1 vector Tree.Vector, 2 sparse_vector bytes",
        "Tree.Vector": "1 value [float]",
        "Tree.BucketizedSplit": f"{_SPLIT}, 2 threshold int32",
        "Tree.CategoricalSplit": f"{_SPLIT}, 2 value int32",
    },
)

PARTS = {
    "trees": _TREES,
    "graph": _GRAPH,
    "meta_graph": _META_GRAPH,
    "checkpoint": _CHECKPOINT,
    "event": _EVENT,
    "example": _EXAMPLE,
    "config": _CONFIG,
}
