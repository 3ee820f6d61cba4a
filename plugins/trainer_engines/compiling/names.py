"""The rewrites that compiling makes, as `disable_rewrites` spells them."""

WHOLE_PASS = "whole_pass"
FAST_MASKS = "fast_masks"
FEW_CHANNELS = "few_channels"
FUSED_LSTM = "fused_lstm"
LINEWISE_NORM = "linewise_norm"
SMALL_PRODUCTS = "small_products"
TILED_POOLING = "tiled_pooling"
WINOGRAD = "winograd"
ALL = (
    WHOLE_PASS,
    FAST_MASKS,
    FEW_CHANNELS,
    FUSED_LSTM,
    LINEWISE_NORM,
    SMALL_PRODUCTS,
    TILED_POOLING,
    WINOGRAD,
)
