"""`trimtab run`."""

import asyncio
import gc
import importlib
import os

import click

from trimtab.runtime.flags.declaring import Flag
from trimtab.runtime.flags.values import boolean
from trimtab.runtime.options import FLAGS, flag_name, read_options


def _option(field: str, flag: Flag) -> click.Option:
    names = [flag_name(field), field]
    if len(field) == 1:
        names.insert(0, f"-{field}")
    help_ = f"{flag.help} [default: {flag.default}]" if flag.default else flag.help
    if flag.parse is boolean:
        # As in stock: both --flag and --flag=false.
        return click.Option(names, is_flag=False, flag_value="true", metavar="[=BOOL]", help=help_)
    return click.Option(names, metavar=flag.parse.__name__.split("_")[-1].upper(), help=help_)


@click.command(params=[_option(field, flag) for field, flag in FLAGS.items()])
def run(**flags: str | None) -> None:
    """Run controllers against a cluster.

    Each flag is also a variable: --kube-api-qps is TRIMTAB_KUBE_API_QPS.
    """
    # The cache is many small objects that live long. The default has them scanned again and again.
    gc.set_threshold(50_000)
    # Imported here, so that --help and a mistyped flag answer at once.
    import kopf
    import uvloop

    from trimtab.runtime.host import host
    from trimtab.runtime.kopf_settings import configure_logs

    given = {field: value for field, value in flags.items() if value is not None}
    if "v" in given:
        given["v"] = given["v"].removeprefix("=")  # click leaves it in stock's spelling, -v=2.
    options = read_options(os.environ, given)
    configure_logs(options.logging_format, options.v)
    host.take_over(options)
    importlib.import_module("trimtab.manager")
    gc.freeze()
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        kopf.run(clusterwide=True, loop=runner.get_loop())
