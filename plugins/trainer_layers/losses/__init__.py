"""The ends of a graph, and the keys of `[model]` that shape them."""

from trainer_layers.losses.centroids import CentroidKnn
from trainer_layers.losses.class_weight import ClassWeight
from trainer_layers.losses.contrastive import Contrastive
from trainer_layers.losses.ctc import Ctc
from trainer_layers.losses.entropies import CrossSigmoid, CrossSoftmax
from trainer_layers.losses.model_keys import LabelKeys
from trainer_layers.losses.rare_classes import Dice, Focal, TakeOverActivation
from trainer_layers.losses.values import Huber, Mae, Minimize, Mse, Quantile

# Pickled modules name these classes by this path.
__all__ = ["LAYERS", "CentroidKnn", "CrossSigmoid", "CrossSoftmax", "Mse"]

LAYERS = (
    *(Mse, Mae, Huber, Quantile, Minimize),
    *(CrossSigmoid, CrossSoftmax, Focal, Dice, Ctc, Contrastive, CentroidKnn),
    *(TakeOverActivation, LabelKeys, ClassWeight),
)
