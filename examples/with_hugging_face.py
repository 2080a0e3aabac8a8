"""Train with Hugging Face's Trainer.

python examples/with_hugging_face.py signdata-demo/phoenix2014t video
torchrun --nproc-per-node 2 examples/with_hugging_face.py signdata-demo/phoenix2014t video
"""

import torch
from recogniser import Recogniser, batches, open_data, parser, report
from transformers import Trainer, TrainingArguments

from signdata.loading import collate


class FrameTrainer(Trainer):
    """A plain `Trainer` works too, with a fixed number of samples in each batch."""

    def get_train_dataloader(self):
        return batches(self.train_dataset, self.args.process_index, self.args.world_size)


def main():
    arguments = parser.parse_args()
    torch.manual_seed(0)
    train, validation = open_data(arguments)
    model = Recogniser(train)
    settings = TrainingArguments(
        num_train_epochs=arguments.epochs,
        learning_rate=3e-3,
        lr_scheduler_type="constant",
        save_strategy="no",
        use_cpu=not torch.cuda.is_available(),
    )
    trainer = FrameTrainer(model, settings, data_collator=collate, train_dataset=train)
    trainer.train()
    if trainer.is_world_process_zero():
        report(model, validation)


if __name__ == "__main__":
    main()
