"""One evaluation over two machines under `accelerate launch`, against the same in one process.

    sudo python benchmarks/two_machines.py [--model NAME] [--limit N]

The machines are two network namespaces of Linux, joined by a virtual cable, each with a cache and a folder of its own.
The script fails unless the records agree: the same prompts and answers, and log-probabilities within 0.001.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

import kshot

ADDRESSES = "10.213.0.1", "10.213.0.2"
CABLE = "kshot0"


def ip(*words: str) -> None:
    subprocess.run(["ip", *words], check=True)


@contextmanager
def machines() -> Iterator[list[str]]:
    names = [f"kshot-{os.getpid()}-{rank}" for rank in range(2)]
    with ExitStack() as stack:
        for name in names:
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
        ip("link", "add", CABLE, "netns", names[0], "type", "veth", "peer", "name", CABLE, "netns", names[1])
        for name, address in zip(names, ADDRESSES, strict=True):
            ip("-n", name, "address", "add", f"{address}/24", "dev", CABLE)
            ip("-n", name, "link", "set", CABLE, "up")
            ip("-n", name, "link", "set", "lo", "up")
        yield names


def start(command: list[str], home: Path, **variables: str) -> subprocess.Popen[bytes]:
    home.mkdir()
    environment = os.environ | {"KSHOT_CACHE": str(home / "cache"), "OMP_NUM_THREADS": "1"} | variables
    return subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.DEVNULL)


def on_two_machines(run: list[str], folder: Path) -> None:
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--cpu",
        "--num_machines",
        "2",
        "--num_processes",
        "2",
    ]
    launch += ["--main_process_ip", ADDRESSES[0], "--main_process_port", "29500"]
    with machines() as names:
        started = [
            start(
                ["ip", "netns", "exec", name, *launch, "--machine_rank", str(rank), *run],
                folder / f"machine-{rank}",
                # Without MPI, accelerate gives a CPU's process neither its rank nor their number.
                **{"RANK": str(rank), "WORLD_SIZE": "2", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"},
                GLOO_SOCKET_IFNAME=CABLE,
                HF_HUB_OFFLINE="1",
            )
            for rank, name in enumerate(names)
        ]
        statuses = [process.wait() for process in started]
        if any(statuses):
            sys.exit("The run on two machines failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--limit", default="20")
    given = parser.parse_args()
    run = ["-m", "kshot", "run", "-t", "trec", "-t", "snips", "-r", "random", "-r", "bm25", "-k", "4", "--out", "run"]
    run += ["--pool-size", "200", "--limit", given.limit, "--model", given.model]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if start([sys.executable, *run], folder / "alone").wait():  # which also fetches the model
            sys.exit("The run in one process failed.")
        on_two_machines(run, folder)
        alone, shared = (kshot.inspect(folder / home / "run") for home in ("alone", "machine-0"))
    logprobs = [np.concatenate([row.pop("logprobs", []) for row in rows]) for rows in (alone, shared)]
    differing = sum(ours != theirs for ours, theirs in zip(alone, shared, strict=True))
    largest = np.abs(logprobs[0] - logprobs[1]).max()
    print(f"{differing} of {len(alone)} rows differ. The largest difference in a log-probability is {largest:.0e}.")
    sys.exit(1 if differing or largest > 1e-3 else 0)


if __name__ == "__main__":
    main()
