"""The recipes of docs/guides/pkcs11.md, run from the page's own text."""

import re

from client_tests import HERE, NGINX, PYTHON
from harness import REPOSITORY
from harness.processes import PATIENCE, free_port

PAGE = REPOSITORY / "docs/guides/pkcs11.md"
RUN_PAGE = REPOSITORY / "Tests/Integration/ExampleTests/scripts/run-page.sh"


def sections():
    """Each heading as run-page.sh names it, with the code under it."""
    for text in re.split(r"^#+ ", PAGE.read_text(), flags=re.MULTILINE):
        blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        assert all(language == "sh" for language, _ in blocks), "A block is not run."
        if blocks:
            heading = re.sub(r"\W", "_", text.splitlines()[0].lower())
            yield heading, "".join(code for _, code in blocks)


def test_the_recipes_of_the_guide_work(world):
    recipes = dict(sections())
    assert recipes.keys() >= {"curl", "nginx", "python", "java", "a_browser"}
    world.authority.save_key("ca.key", world.authority.root_key)
    world.variables |= {
        "PKCS11_MODULE_PATH": str(world.module_path),
        "SERVER": f"127.0.0.1:{world.authority.serve(knows_intermediate=False)}",
        "PORT": str(free_port()),
        "NGINX_PROGRAM": str(NGINX),
        "PATH": f"{PYTHON.parent}:{world.variables['PATH']}",
    }
    files = [
        world.write(f"page-{name}", code.encode()) for name, code in recipes.items()
    ]
    world.seconds_until_hung = 3 * PATIENCE
    output = world.tool(RUN_PAGE, HERE / "guide-stage.sh", *files).decode()
    promised = re.findall(r" prints: (.*\n)", "".join(recipes.values()))
    assert output == "".join(promised), output
