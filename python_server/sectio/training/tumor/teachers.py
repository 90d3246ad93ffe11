"""Large pretrained networks that learn the labels first, and then teach the small one. None of them is shipped."""

from abc import abstractmethod
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from sectio.errors import ModelError
from sectio.tumor.network import TumorNetwork, Up, convolution

WIDTH = 128


class Teacher(TumorNetwork):
    """Sees its input enlarged, since ImageNet's networks are blind to details as small as a nucleus is here."""

    stride = 4
    context = 16
    encoder_name: str
    enlargement: float
    rate: float
    """The peak learning rate that its encoder bears."""

    def __init__(self, classes: int, pretrained: bool, features: int, **encoder_settings: Any) -> None:
        super().__init__()
        self.encoder = _timm_model(self.encoder_name, pretrained, **encoder_settings)
        self.classifier = nn.Conv2d(WIDTH, classes, 1)
        self.detector = nn.Linear(features, 1)

    def segment(self, rgb: Tensor) -> Tensor:
        return self(rgb)[0]

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        # Close to ImageNet's mean and deviation.
        image = functional.interpolate((rgb - 0.45) / 0.225, scale_factor=self.enlargement, mode="bilinear")
        decoded, deepest = self._features(image)
        return self.classifier(decoded), self.detector(deepest.mean((2, 3)))[:, 0]

    @abstractmethod
    def _features(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """`WIDTH` channels at the output's stride, and the encoder's last ones."""


class ConvNextTeacher(Teacher):
    encoder_name = "timm/convnext_tiny.fb_in22k"
    enlargement = 2
    rate = 3e-4

    def __init__(self, classes: int, pretrained: bool = True) -> None:
        super().__init__(classes, pretrained, 384, features_only=True, out_indices=(1, 2))
        self.normalization = nn.BatchNorm2d(384)
        self.up = Up(384, 192, WIDTH)

    def _features(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine, coarse = self.encoder(image)
        coarse = self.normalization(coarse)
        return self.up(coarse, fine), coarse


class DinoTeacher(Teacher):
    encoder_name = "timm/vit_small_patch14_dinov2.lvd142m"
    enlargement = 14 / 8
    rate = 8e-5

    def __init__(self, classes: int, pretrained: bool = True) -> None:
        super().__init__(classes, pretrained, 384, dynamic_img_size=True)
        self.up = nn.Sequential(convolution(384, 4 * WIDTH, 1), nn.PixelShuffle(2), nn.ReLU())

    def _features(self, image: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.encoder.forward_features(image)[:, self.encoder.num_prefix_tokens :]
        patches = tokens.unflatten(1, (image.shape[2] // 14, -1)).permute(0, 3, 1, 2)
        return self.up(patches), patches


TEACHERS = {"convnext": ConvNextTeacher, "dino": DinoTeacher}


def _timm_model(name: str, pretrained: bool, **settings: Any) -> Any:
    try:
        import timm
    except ImportError:
        raise ModelError("This recipe needs timm. Install Sectio with its extra: sectio[rebuild].") from None
    try:
        return timm.create_model(name.removeprefix("timm/"), pretrained=pretrained, drop_path_rate=0.1, **settings)
    except OSError as error:
        raise ModelError(
            f"This recipe starts from model.safetensors of https://huggingface.co/{name}, "
            "which cannot be downloaded. Connect to the internet, or copy the hub's cache here."
        ) from error
