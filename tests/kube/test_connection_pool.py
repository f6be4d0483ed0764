"""What the pool makes of answers that a healthy API server never gives."""

import asyncio
import contextlib
import ssl

import pytest
from yarl import URL

from muster.kube.connection_pool import ConnectionPool

OK = b"HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\n{}"
HANG, CLOSE = object(), object()


@pytest.fixture
async def serve():
    """Starts a server that gives these answers in turn. `pool.heard` has each request, by its connection's number."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(*answers):
            left, numbers = list(answers), iter(range(100))

            async def talk(reader, writer):
                number = next(numbers)
                with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
                    while True:
                        pool.heard.append((number, await reader.readuntil(b"body")))
                        if (answer := left.pop(0)) is CLOSE:
                            return
                        writer.write(b"" if answer is HANG else answer)

            server = await stack.enter_async_context(await asyncio.start_server(talk, "127.0.0.1", 0))
            url = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/prefix")
            pool = ConnectionPool(url, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), None)
            pool.heard = []
            stack.callback(pool.close)
            return pool

        yield start


async def post(pool, value="b"):
    return await pool.request("POST", "/x", (("A", value),), b"body")


def connections(pool):
    return [number for number, _ in pool.heard]


async def test_a_connection_is_kept_unless_the_server_says_that_it_will_close(serve):
    chunked = b"HTTP/1.1 429 Slow\r\nRETRY-AFTER: 3\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n"
    pool = await serve(chunked, OK.replace(b"Content", b"Connection: close\r\nContent"), OK)
    assert [await post(pool) for _ in range(3)] == [(429, b"ab", "3"), (201, b"{}", ""), (201, b"{}", "")]
    assert connections(pool) == [0, 0, 1]
    assert pool.heard[0][1].startswith(b"POST /prefix/x HTTP/1.1\r\nHost: 127.0.0.1:")


@pytest.mark.parametrize("answer", [CLOSE, b"SSH-2.0\r\n"])
async def test_a_request_that_gets_no_answer_fails_and_is_not_sent_again(serve, answer):
    pool = await serve(answer, OK)
    with pytest.raises(ConnectionError):
        await post(pool)
    assert (await post(pool)).status == 201
    assert connections(pool) == [0, 1]


async def test_a_connection_whose_answer_is_overdue_or_doubled_is_not_used_again(serve):
    pool = await serve(HANG, OK + OK, OK)
    abandoned = asyncio.create_task(post(pool))
    while not pool.heard:
        await asyncio.sleep(0.001)
    abandoned.cancel()
    await post(pool)
    await post(pool)
    assert connections(pool) == [0, 1, 2]


async def test_a_header_cannot_carry_another(serve):
    pool = await serve(OK)
    with pytest.raises(ConnectionError, match="control character"):
        await post(pool, "b\r\nImpersonate-User: admin")
    assert pool.heard == []
