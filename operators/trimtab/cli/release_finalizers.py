"""`trimtab release-finalizers`."""

from typing import TYPE_CHECKING, Any

import click

from trimtab.cli.connection import chosen_options, connection_options, with_client
from trimtab.model.errors import UserError, printable
from trimtab.model.objects import Key
from trimtab.model.times import parse_duration
from trimtab.runtime.flags.values import namespace, object_name

if TYPE_CHECKING:
    from trimtab.runtime.client import Client


def _deployment(text: str) -> Key:
    space, _, name = text.partition("/")
    if not name:
        raise ValueError("expected NAMESPACE/NAME")
    return Key(namespace(space), object_name(name))


def _say(line: str) -> None:
    click.echo(printable(line))


@click.command("release-finalizers", params=connection_options())
@click.option(
    "--stop-deployment",
    type=_deployment,
    metavar="NAMESPACE/NAME",
    help="First scale this Deployment of Trimtab to 0, and wait until its pods are gone.",
)
@click.option(
    "--stop-timeout",
    type=parse_duration,
    default="2m",
    metavar="DURATION",
    show_default=True,
    help="How long to wait for those pods.",
)
def release_finalizers(stop_deployment: Key | None, stop_timeout: float, **flags: Any) -> None:
    """Remove every finalizer that FinalizerPolicies have added, and no other.

    An object that is waiting for its cleanup goes without it. Trimtab must not be running.
    """
    from trimtab.cli.releasing import Release
    from trimtab.cli.stopping import refuse_beside_controller, stop

    async def work(client: "Client") -> list[str]:
        if stop_deployment is not None:
            await stop(client, stop_deployment, stop_timeout, _say)
        await refuse_beside_controller(client)
        return await Release(client, _say).run()

    if failures := with_client(chosen_options(flags), work):
        raise UserError(f"not everything is released: {'; '.join(failures)}")
    _say("no finalizer of Trimtab's is left")
