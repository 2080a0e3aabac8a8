"""Train with Lightning.

python examples/with_lightning.py signdata-demo/phoenix2014t video
torchrun --nproc-per-node 2 examples/with_lightning.py signdata-demo/phoenix2014t video
"""

import os

import lightning
import torch
from recogniser import Recogniser, batches, open_data, parser, report


class Module(lightning.LightningModule):
    def __init__(self, data):
        super().__init__()
        self.data, self.model = data, Recogniser(data)

    def train_dataloader(self):
        return batches(self.data, self.global_rank, self.trainer.world_size)

    def training_step(self, batch):
        return self.model(**batch)["loss"]

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 3e-3)


def main():
    arguments = parser.parse_args()
    torch.manual_seed(0)
    train, validation = open_data(arguments)
    module = Module(train)
    trainer = lightning.Trainer(
        max_epochs=arguments.epochs,
        devices=int(os.environ.get("WORLD_SIZE", 1)),
        use_distributed_sampler=False,  # Our sampler gives each process its share.
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(module)
    if trainer.is_global_zero:
        report(module.model, validation)


if __name__ == "__main__":
    main()
