"""kubeshim repairs"""

import argparse

from kubeshim.catalog import REPAIRS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A request passes them from top to bottom, by stage and then by the rank beside it. "
        "Those of the stage `client` are made inside the script, by the import hook."
    )


def execute(arguments: argparse.Namespace) -> int:
    width = max(map(len, REPAIRS))
    print(f"{'NAME':{width}}  {'STAGE':10}  WHAT IT DOES")
    for name, record in REPAIRS.items():
        place = "client"
        if record.step:
            place = f"{record.stage.name.lower()} {record.rank}"
        summary = record.summary
        if not record.on_by_default:
            summary += " (off by default)"
        print(f"{name:{width}}  {place:10}  {summary}")
    return 0
