"""Train in a loop of one's own.

python examples/with_pytorch.py signdata-demo/phoenix2014t video
torchrun --nproc-per-node 2 examples/with_pytorch.py signdata-demo/phoenix2014t video
"""

import os

import torch
from recogniser import Recogniser, batches, open_data, parser, report
from torch import distributed


def main():
    arguments = parser.parse_args()
    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    train, validation = open_data(arguments)
    model = shared = Recogniser(train).to(device)
    if world_size > 1:
        distributed.init_process_group()
        shared = torch.nn.parallel.DistributedDataParallel(model)
    optimiser = torch.optim.AdamW(model.parameters(), 3e-3)

    loader = batches(train, rank, world_size)
    for _ in range(arguments.epochs):  # Each pass over the loader is shuffled anew.
        for batch in loader:
            optimiser.zero_grad()
            shared(**batch.to(device))["loss"].backward()
            optimiser.step()

    if rank == 0:
        report(model, validation)
    if world_size > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
