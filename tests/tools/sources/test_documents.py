import pytest

from tools.options import LoadError

RETURNS = """---
owner: support
---
# Returns

## Deadlines

Customers may return shoes within 30 days.

```sh
# not a heading
```

## 退款

审核通过后，退款会在三个工作日内到账。发票需要一并寄回。
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kb" / "policies").mkdir(parents=True)
    (tmp_path / "kb/policies/returns.md").write_text(RETURNS, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "kb/shipping.txt").write_text("Parcels ship on weekdays. 运费由买家承担。")
    return tmp_path / "kb"


@pytest.fixture
async def search(folder, load):
    tools = await load('documents.folder = "kb"')
    assert tools["search_knowledge"].read_only

    async def search(query):
        return (await tools("search_knowledge", query=query))["passages"]

    return search


@pytest.mark.parametrize(
    ("query", "file", "heading"),
    [
        ("How long for returning a shoe?", "policies/returns.md", "Returns > Deadlines"),
        ("发票", "policies/returns.md", "Returns > 退款"),
        ("退款多久到账", "policies/returns.md", "Returns > 退款"),
        ("运费", "shipping.txt", ""),
        ('parcel" NOT (weekdays* NEAR: -', "shipping.txt", ""),
    ],
)
async def test_the_best_passage_comes_first_with_its_file_and_heading(search, query, file, heading):
    best = (await search(query))[0]
    assert (best["file"], best["heading"]) == (file, heading)


async def test_nothing_is_found_for_what_is_not_there(search):
    assert await search("volcano") == await search("?!") == []


async def test_a_search_sees_the_files_as_they_are_now(search, folder):
    (folder / "shipping.txt").write_text("Couriers deliver daily.")
    (folder / "policies/returns.md").unlink()
    (folder / "new.md").write_text("# Gifts\nWrapping is free.")
    assert await search("parcels shoes") == []
    assert {found["file"] for found in await search("courier wrapping")} == {"shipping.txt", "new.md"}


async def test_a_long_section_gives_only_the_part_that_matches(search, folder):
    (folder / "long.md").write_text("Filler words here. " * 1000 + "The vault opens at nine.")
    [found] = await search("vault")
    assert found["text"].endswith("The vault opens at nine.")
    assert len(found["text"]) <= 1200


async def test_hidden_files_and_links_that_lead_outside_are_left_out(search, folder):
    (folder.parent / "private.md").write_text("salaries")
    (folder / "link.md").symlink_to(folder.parent / "private.md")
    (folder / "up").symlink_to(folder.parent)
    (folder / ".draft.md").write_text("salaries")
    assert await search("salaries") == []


async def test_a_file_that_cannot_be_read_is_named_until_it_is_fixed(search, folder, sources):
    (folder / "old.txt").write_text("Cafés à Noël", encoding="cp1252")
    assert await sources.check() == {"documents": "Not searched: old.txt (save it as UTF-8)."}
    (folder / "old.txt").write_text("保修一年")
    assert await search("保修")
    assert not sources.problems()


async def test_a_missing_folder_is_a_mistake(load):
    with pytest.raises(LoadError, match="is not a folder"):
        await load('documents.folder = "nowhere"')
