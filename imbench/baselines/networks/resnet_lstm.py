"""`resnet-lstm`: a ResNet, and one LSTM layer that is fed its last token, context and output."""

from imbench.baselines.networks.recurrent import LstmDecoder
from imbench.baselines.networks.resnet import OnResNet
from imbench.baselines.settings import Shape
from imbench.baselines.vocabulary import Vocabulary


class ResNetLstm(OnResNet):
    def __init__(self, shape: Shape, vocabulary: Vocabulary) -> None:
        super().__init__(shape)
        self.decoder = LstmDecoder(shape, vocabulary, feed_context=True)
