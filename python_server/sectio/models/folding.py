"""Makes a trained network cheaper to run."""

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_normalization(network: nn.Module) -> None:
    """Fold each normalization into the convolution before it. The network cannot be trained afterwards."""
    for module in network.eval().modules():
        if isinstance(module, nn.Sequential):
            for index in range(len(module) - 1):
                convolution, normalization = module[index], module[index + 1]
                if isinstance(convolution, nn.Conv2d) and isinstance(normalization, nn.BatchNorm2d):
                    module[index] = fuse_conv_bn_eval(convolution, normalization)
                    module[index + 1] = nn.Identity()
