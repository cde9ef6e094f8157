"""Images: preparing pixels, the convolutional layer, and the stream model that reads through it."""
