"""The gradients of the ops that prepare features: hashing, counting, ragged rows and warping."""

from engine.autodiff.registry import gradient_not_supported, no_gradient

no_gradient(
    """
    BoostedTreesPredict BoostedTreesSerializeEnsemble IsBoostedTreesEnsembleInitialized
    BoostedTreesQuantileStreamResourceGetBucketBoundaries
    IsBoostedTreesQuantileStreamResourceInitialized
    BoostedTreesBucketize DenseBincount Fingerprint RaggedBincount RaggedCross RaggedRange
    RngReadAndSkip RngSkip SparseBincount SparseCross SparseCrossHashed SparseCrossV2
    SparseFeatureCross SparseFeatureCrossV2 StatelessMultinomial StatelessRandomGetAlg
    StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg StatelessRandomNormalV2
    StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2 StatelessRandomUniformIntV2
    StatelessRandomUniformV2 StatelessTruncatedNormalV2 UnicodeDecode UnicodeDecodeWithOffsets
    UnicodeEncode UnicodeScript UnicodeTranscode UnravelIndex UnsortedSegmentJoin DecodePaddedRaw
    ExtractGlimpseV2 ParseSequenceExampleV2 AddSparseToTensorsMap AddManySparseToTensorsMap
    TakeManySparseFromTensorsMap MutexLock AnonymousMutableDenseHashTable IteratorGetNextAsOptional
    AssertCardinalityDataset CacheDatasetV2 ParallelBatchDataset ShuffleDatasetV3
    """
)
gradient_not_supported(
    """
    ImageProjectiveTransform ImageProjectiveTransformV2 ImageProjectiveTransformV3
    RaggedFillEmptyRows RaggedGather RaggedTensorFromVariant RaggedTensorToTensor
    RaggedTensorToVariant
    SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 DeepCopy ParallelConcat
    InplaceAdd InplaceSub InplaceUpdate BatchFunction TRTEngineOp
    """
)
