"""Times two models on `cuda` and on `cpu`, and compares their results.

    softwarp run -- python bench/pytorch.py [--threads N]

It needs transformers and torchvision. Times are the process's CPU time: the least of the rounds,
in which the devices take turns.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers

Work = Callable[[], Any]


def generation(device: str) -> Work:
    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name).to(device)
    prompt = tokenizer("A virtual GPU is", return_tensors="pt").to(device)
    options = {"max_new_tokens": 12, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}
    return lambda: tokenizer.decode(model.generate(**prompt, **options)[0])


def training(device: str) -> Work:
    torch.manual_seed(0)
    model = torchvision.models.resnet18().to(device)
    images, labels = torch.randn(4, 3, 224, 224).to(device), torch.arange(4).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9)

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return round(loss.item(), 5)

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    for title, prepare in (("distilgpt2, 12 tokens", generation), ("ResNet-18, a step", training)):
        works = {device: prepare(device) for device in ("cpu", "cuda")}
        times: dict[str, list[float]] = {device: [] for device in works}
        results: dict[str, list[Any]] = {device: [] for device in works}
        for _ in range(args.rounds):
            for device, work in works.items():
                start = time.process_time()
                results[device].append(work())
                times[device].append(time.process_time() - start)
        cpu, cuda = map(min, times.values())
        verdict = "the same" if results["cpu"] == results["cuda"] else f"DIFFERENT: {results}"
        print(f"{title}: cpu {cpu:.3f} s, cuda {cuda:.3f} s, {cuda / cpu:.2f} times; {verdict}")


if __name__ == "__main__":
    main()
