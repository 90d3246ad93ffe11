"""What builds and scores the bundled models. It imports the product, and is not in the wheel."""
