"""Opens the kind of model that the settings name."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from kshot.errors import KshotError
from kshot.models.base import Model
from kshot.models.meter import Meter, metering
from kshot.settings import ModelSettings

T = TypeVar("T")


def with_model(settings: ModelSettings, work: Callable[[Model], T], meter: Meter | None = None) -> T:
    """Do `work` once, however many processes a launcher has started. Every paid call meanwhile goes on `meter`.

    Each kind of model is imported only here, so that a server's user never waits for torch.
    """

    def metered(model: Model) -> T:
        model.meter = meter or model.meter
        with metering(model.meter):
            return work(model)

    if settings.base_url is None:
        from kshot.models.launch import with_local_model

        return with_local_model(settings, metered, world_size())

    from kshot.models.server.model import ServerModel

    if world_size() < 2:
        return metered(ServerModel(settings))

    from kshot.models.launch import in_the_main_process

    return in_the_main_process(settings, lambda _: metered(ServerModel(settings)), world_size())


def with_models(settings: Sequence[ModelSettings], work: Callable[[list[Model]], T], meter: Meter) -> T:
    """The same with several models, which are open together. A local one loads its weights when it is first asked."""
    if settings[1:] and (world_size() > 1 or settings[0].processes > 1):
        raise KshotError("Several models are compared in one process. Leave out --processes and the launcher.")

    def with_the_rest(opened: list[Model]) -> T:
        if len(opened) == len(settings):
            return work(opened)
        return with_model(settings[len(opened)], lambda model: with_the_rest([*opened, model]), meter)

    return with_the_rest([])


def world_size() -> int:
    """How many processes a launcher started, by torch's or MPI's variables; 0 without a launcher."""
    sizes = [os.environ.get(name, "") for name in ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE")]
    return max((int(size) for size in sizes if size.isdecimal()), default=0)
