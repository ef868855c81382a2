"""The reference networks."""

ARCHITECTURES = ("im2markup", "resnet-lstm", "resnet-transformer", "can")
