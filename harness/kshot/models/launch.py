"""Gets processes together: those that `accelerate launch` or `torchrun` started, or our own for `--processes`."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TypeVar, cast

import torch
from accelerate import PartialState
from accelerate.utils import patch_environment
from torch.distributed import ProcessGroup

from kshot.errors import KshotError
from kshot.models.base import Model
from kshot.models.devices import wants_cpu
from kshot.models.distributed import DistributedModel, dismiss, request_group, serve
from kshot.models.local import LocalModel
from kshot.models.quiet import quieten
from kshot.settings import ModelSettings

T = TypeVar("T")

_READY = b"ready\n"


def with_local_model(settings: ModelSettings, work: Callable[[Model], T], launched: int) -> T:
    """Do `work` once, with a model that every process helps to run. A launcher has started `launched` of them."""
    if launched > 1:
        return in_the_main_process(
            settings, lambda group: work(DistributedModel(LocalModel(settings), launched, lambda: group)), launched
        )
    _check_launch(settings, launched)
    cpu = _on_the_cpu(settings)
    if settings.processes == 1:
        return work(LocalModel(settings))
    if not cpu and settings.processes > torch.cuda.device_count():
        raise KshotError(f"--processes {settings.processes} needs as many GPUs. Use fewer, or add --device cpu.")
    with ExitStack() as stack:
        assemble = cache(lambda: stack.enter_context(_workers(settings.processes, cpu)))
        return work(DistributedModel(LocalModel(settings), settings.processes, assemble))


def in_the_main_process(settings: ModelSettings, work: Callable[[ProcessGroup], T], launched: int) -> T:
    """The others do what the main process asks of them, and then get its result."""
    _check_launch(settings, launched)
    group = _join(launched, _on_the_cpu(settings))
    if group.rank():
        return cast("T", serve(group))
    result = work(group)
    dismiss(group, result)
    return result


def _on_the_cpu(settings: ModelSettings) -> bool:
    return wants_cpu(settings.device) or not torch.cuda.is_available()


def _check_launch(settings: ModelSettings, launched: int) -> None:
    if not launched and settings.processes == 1 and {"ACCELERATE_USE_CPU", "MASTER_PORT"} <= os.environ.keys():
        raise KshotError(
            "`accelerate launch` was asked for several processes but started only one, as it does on a CPU without "
            "MPI. Run kshot directly with --processes N."
        )
    if launched > 1 and settings.processes not in (1, launched):
        raise KshotError(f"The launcher started {launched} processes, not {settings.processes}. Leave out --processes.")
    if launched > 1 and not {"RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"} & os.environ.keys():
        raise KshotError(
            f"The environment has a world size of {launched}, but no launcher gave this process a rank. "
            "Unset WORLD_SIZE, or start kshot with `accelerate launch` or `torchrun`."
        )
    if max(launched, settings.processes) > 1 and settings.device == "spread":
        raise KshotError("--device spread gives all GPUs to one process. Leave it out, or use a single process.")


def _join(count: int, cpu: bool) -> ProcessGroup:
    # Without cpu=True, accelerate lets each CPU process believe that it is the only one.
    state = PartialState(cpu=cpu)
    if state.num_processes != count and not cpu and "LOCAL_RANK" not in os.environ:
        raise KshotError("accelerate reads MPI's variables only on a CPU. On GPUs, start kshot with `torchrun`.")
    if state.num_processes != count:
        raise KshotError(
            f"The environment has a world size of {count}, but accelerate sees {state.num_processes}. "
            "If your script makes an Accelerator on a CPU before it calls kshot, give that cpu=True."
        )
    return request_group()


@contextmanager
def _workers(count: int, cpu: bool) -> Iterator[ProcessGroup]:
    """Start `count - 1` more processes on this machine and join them as the main one. Afterwards no trace is left."""
    threads = torch.get_num_threads()
    share = max(1, threads // count)
    with ExitStack() as stack:
        stack.enter_context(patch_environment(**_environment(count), omp_num_threads=share, accelerate_use_cpu=cpu))
        workers = [stack.enter_context(_worker(rank)) for rank in range(1, count)]
        # Joining would wait for ever for a worker that could not even start.
        if not all(worker.stdout and _READY in worker.stdout for worker in workers):
            raise KshotError("A worker process could not start. See its message above, or leave out --processes.")
        torch.set_num_threads(share)
        stack.callback(torch.set_num_threads, threads)
        # accelerate keeps one state per process, which the caller may be using too.
        stack.callback(PartialState._shared_state.update, dict(PartialState._shared_state))
        stack.callback(PartialState._reset_state)
        PartialState._reset_state()
        group = _join(count, cpu)
        stack.callback(torch.distributed.destroy_process_group)
        for worker in workers:  # before the group goes, which they would report as a fault
            stack.callback(worker.kill)
        yield group


def _environment(count: int) -> dict[str, object]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    place = {"rank": 0, "local_rank": 0, "world_size": count, "local_world_size": count}
    loopback = {"darwin": "lo0", "win32": None}.get(sys.platform, "lo")  # on Windows, gloo finds one itself
    return {"master_addr": "127.0.0.1", "master_port": port, **place} | (
        {"gloo_socket_ifname": loopback} if loopback else {}
    )


def _worker(rank: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env={**os.environ, "RANK": str(rank), "LOCAL_RANK": str(rank)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the main process alone
    )


def _work_until_orphaned() -> None:
    def exit_with_the_main_process() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when its end of the pipe closes, after kill -9 too
        os._exit(0)

    threading.Thread(target=exit_with_the_main_process, daemon=True).start()
    quieten()
    os.write(sys.stdout.fileno(), _READY)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    group = _join(int(os.environ["WORLD_SIZE"]), wants_cpu("auto"))
    with suppress(KshotError):  # the main process is gone, and has said why
        serve(group)


if __name__ == "__main__":
    _work_until_orphaned()
