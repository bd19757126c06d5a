import pytest

from equiview import InputError, memory


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "200000000\n"}),
        ("0::/job/step", {"job/memory.max": "200000000\n", "job/step/memory.max": "max\n"}),
        ("5:cpu:/\n4:memory:/docker/1f\n0::/", {"memory/memory.limit_in_bytes": "200000000\n"}),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, membership, files):
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.memory_limit() > 2e8
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    memory.require_memory(2e8, "the maps", "use fewer")
    with pytest.raises(InputError, match=r"the maps need over 0\.3 GB .* is 0\.2 GB; use fewer"):
        memory.require_memory(3e8, "the maps", "use fewer")
