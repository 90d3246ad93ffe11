"""Where pixels come from: the Slide protocol, file readers, and the rules on pixel size."""
