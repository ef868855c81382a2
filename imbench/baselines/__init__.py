"""The reference networks. `imbench --help` reads their names here, so this imports nothing."""

ARCHITECTURES = ("im2markup", "resnet-lstm", "resnet-transformer", "can")
