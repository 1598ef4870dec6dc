"""Using a trained model on raw inputs. Nothing here imports Lightning."""
