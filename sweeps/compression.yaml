# Measured bytes against error. Each trial's codes are rounded and range-coded as `aesweep compress` does it.
# A variational code pays for each bit that it carries, and beta is the price.
# For a fixed quality: 'sweep.objectives=val/bytes' 'sweep.constraints="val/coded_psnr>=20"'
model: variational
data: fashion_mnist
model.hidden: [512, 256]
model.code_size: 48
trainer.max_epochs: 12

sweep:
  objectives: [val/coded_mse, val/bytes]
  tolerance: 0.25 # The winner has the fewest bytes within 25% of the best error.
  space:
    model.bottleneck.beta: [0.1, 0.25, 0.6, 1.5]
