"""The four architectures, and the parts that they share."""
