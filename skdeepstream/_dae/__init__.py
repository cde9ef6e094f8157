"""One stacked denoising autoencoder, under three policies for its structure."""
