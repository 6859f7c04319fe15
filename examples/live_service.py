"""A small live service: many clients send frames at once, and each gets its text back while it is still speaking.

    python examples/live_service.py

It starts the service on a free port of this machine, and lets eight clients talk to it. A client sends a line of JSON
with its hotwords, and then chunks of float32 logits, each after its length in four bytes. It gets a line of JSON for
each partial result and for each segment. A service that takes audio would pass it through
`AcousticModel.emit_chunks` first.
"""

import asyncio
import json

import numpy as np
import sample_data

from ctcfusion import build_decoder, error_counts

PAUSE = 40  # frames: 0.8 s
LARGEST_CHUNK = 1 << 20  # bytes
CLIENTS = 8

labels, utterances, references = sample_data.load()
decoder = build_decoder(labels, sample_data.LM)  # one decoder serves all the clients


def answer(stream, data):
    """The replies to one chunk."""
    segments = stream.feed(np.frombuffer(data, "<f4").reshape(-1, len(labels)))
    return [*(f'{{"segment": {each.to_json()}}}' for each in segments), f'{{"partial": {stream.partial().to_json()}}}']


async def serve(reader, writer):
    async def send(lines):
        writer.writelines(f"{line}\n".encode() for line in lines)
        await writer.drain()

    try:
        request = json.loads(await reader.readline())
        stream = await asyncio.to_thread(decoder.stream, hotwords=request["hotwords"], endpoint_frames=PAUSE)
        while size := int.from_bytes(await reader.readexactly(4)):
            if size > LARGEST_CHUNK:
                raise ValueError(f"A chunk may have {LARGEST_CHUNK} bytes")
            # The search runs without the GIL, so threads use all the cores and leave the event loop free.
            await send(await asyncio.to_thread(answer, stream, await reader.readexactly(size)))
        await send([f'{{"segment": {stream.finish(nbest=1)[0].to_json()}}}'])
    except (ValueError, TypeError, KeyError) as error:  # one client's mistake ends only its own stream
        await send([json.dumps({"error": str(error)})])
    except (asyncio.IncompleteReadError, ConnectionError):
        pass  # the client has gone, and its stream is simply dropped
    finally:
        writer.close()


async def speak(port, logits, hotwords):
    """A client. Returns its text."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(json.dumps({"hotwords": hotwords}).encode() + b"\n")
    for start in range(0, len(logits), 10):
        data = logits[start : start + 10].astype("<f4").tobytes()
        writer.write(len(data).to_bytes(4) + data)
    writer.write(bytes(4))
    replies = [json.loads(line) async for line in reader]
    writer.close()
    return " ".join(reply["segment"]["text"] for reply in replies if "segment" in reply).strip()


async def main():
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        texts = await asyncio.gather(*(speak(port, logits, ["Okonkwo"]) for logits in utterances[:CLIENTS]))
    print(*texts, error_counts(texts, references[:CLIENTS]), sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
