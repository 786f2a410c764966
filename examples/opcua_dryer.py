"""Run the simulated dryer as an OPC UA server with history: python examples/opcua_dryer.py

It goes on from the end of simulate_dryer.py's export, at five steps a second. The lab reports an
hour late. On the way, the steam meter sticks for a while. What is written to the node `estimate`
is printed whenever its status code changes. Its dates are long past, so the live page marks each
estimate as old.
"""

import argparse
import asyncio
import logging
import random
from collections import deque
from contextlib import suppress
from datetime import UTC
from itertools import islice

from asyncua import Server, ua
from simulate_dryer import EXPORTED, HOUR, START, TAGS, simulate

STUCK = range(150, 270)  # the steps, of every 900, in which the steam meter does not move


async def started(port):
    """The server and its nodes, which have no values yet."""
    server = Server()
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    space, nodes = await server.register_namespace("urn:leastaction:dryer"), {}
    code = ua.StatusCode(ua.StatusCodes.BadWaitingForInitialData)
    waiting = ua.DataValue(None, code, SourceTimestamp=START.replace(tzinfo=UTC))
    for name in *TAGS, "moisture", "estimate":
        nodes[name] = await server.nodes.objects.add_variable(ua.NodeId(name, space), name, 0.0)
        await server.write_attribute_value(nodes[name].nodeid, waiting)
    await nodes["estimate"].set_writable()
    return server, nodes


async def run(port, steps, pause):
    server, nodes = await started(port)

    async def show(name, value, moment):
        reading = ua.DataValue(value, SourceTimestamp=moment.replace(tzinfo=UTC))
        await server.write_attribute_value(nodes[name].nodeid, reading)

    rng, lab, steam, code = random.Random(1), deque(), None, None
    plant = islice(simulate(EXPORTED + steps, random.Random(0)), EXPORTED, None)
    async with server:
        for step, (moment, readings, moisture) in enumerate(plant):
            steam = steam if step % 900 in STUCK else readings["steam"]
            for name, value in (readings | {"steam": steam}).items():
                await show(name, value, moment)
            if step == 0:
                kept = [nodes[name] for name in (*TAGS, "moisture")]
                await server.historize_node_data_change(kept, period=None)
            lab.append((round(moisture + rng.gauss(0, 0.1), 2), moment))
            if len(lab) > HOUR and (result := lab.popleft()) and step % (2 * HOUR) == HOUR:
                await show("moisture", *result)
            estimate = server.read_attribute_value(nodes["estimate"].nodeid)
            if code != (code := estimate.StatusCode.name) and estimate.Value.Value is not None:
                when = f"{estimate.SourceTimestamp:%Y-%m-%d %H:%M}"
                print(when, f"estimate {estimate.Value.Value:.2f}", code, flush=True)
            await asyncio.sleep(pause)


def main():
    parser = argparse.ArgumentParser(description="Run a simulated dryer as an OPC UA server.")
    parser.add_argument("--port", type=int, default=4840)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--pause", type=float, default=0.2, help="seconds between two steps")
    options = parser.parse_args()
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    with suppress(KeyboardInterrupt):
        asyncio.run(run(options.port, options.steps, options.pause))


if __name__ == "__main__":
    main()
