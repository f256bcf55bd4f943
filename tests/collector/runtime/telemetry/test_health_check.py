from concurrent.futures import ThreadPoolExecutor

from support.backend import eventually
from support.loopback import get
from support.sending import sending
from support.spans import numbered


def checked(collect, backend, **settings):
    extensions = {"health_check": {"endpoint": "127.0.0.1:0", **settings}}
    collector = collect(sending(backend) | {"extensions": extensions}, ephemeral=True)
    return collector, str(collector.collector.extensions["health_check"].page.endpoint)


def test_it_is_well_through_a_backends_outage_and_not_while_it_stops(collect, backend):
    backend.stop()
    collector, address = checked(collect, backend)
    collector.post("/v1/traces", numbered([1]))
    eventually(collector.problems)
    assert get(address, "/any").status == 200
    with ThreadPoolExecutor() as pool:
        stopping = pool.submit(collector.stop)
        eventually(lambda: get(address, "/").status == 503)
        backend.start()
        assert not stopping.result()


def test_a_path_and_a_body_of_ones_own(collect, backend):
    _, address = checked(collect, backend, path="/health/status", response_body={"healthy": "fine"})
    assert (get(address, "/health/status").body, get(address, "/").status) == (b"fine", 404)
