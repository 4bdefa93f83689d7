"""Problems as numeric terms on networks: their losses, the training loop and the result."""
