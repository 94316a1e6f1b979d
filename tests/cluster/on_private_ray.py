import ipaddress

import psutil
import pytest
import ray
from rays import isolation, logoseek

from logoseek import UsageError
from logoseek.cluster import ShardedIndex
from logoseek.cluster.manifest import shard_of


@pytest.fixture(scope="module", autouse=True)
def isolated():
    with isolation():
        yield
        ray.shutdown()


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_the_hash_never_changes():
    assert [shard_of(id, 1000) for id in ("a", "nike", "caf\udce9")] == [250, 563, 487]


@pytest.mark.parametrize(
    ("address", "cause"),
    [("127.0.0.1:1", "no Ray answers at 127.0.0.1:1"), ("auto", "HOST:PORT, or local"), (None, "needs a Ray address")],
)
def test_a_wrong_address_is_refused(tmp_path, address, cause):
    with pytest.raises(UsageError, match=cause):
        ShardedIndex.create(tmp_path, address, shards=2)


def test_a_private_ray_stays_on_loopback_and_ends_with_its_command(small_index_path, small_paths, tmp_path):
    made = logoseek("shard", tmp_path / "index", "--from", small_index_path, "--shards", 2, "--ray", "local")
    assert f"holds {len(small_paths)} marks in 2 shards" in made.stdout, made.stderr
    assert not [c for c in psutil.net_connections() if c.status == "LISTEN"]

    with ShardedIndex.open(tmp_path / "index", "local") as index:
        assert index.search(small_paths[3], 1)[0].id == small_paths[3].stem
        listening = [c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN"]
        assert listening and all(map(is_loopback, listening))
        assert not any("dashboard.py" in " ".join(child.cmdline()) for child in psutil.Process().children(True))
        address = ray.get_runtime_context().gcs_address
        stranger = logoseek("info", index.path, "--ray", address, RAY_AUTH_TOKEN="", RAY_AUTH_MODE="disabled")
        assert stranger.returncode == 2 and "RAY_AUTH_TOKEN" in stranger.stderr
