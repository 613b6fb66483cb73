"""Build, record and check the lessons. docs/exercises.md describes the commands and the draft format."""

import argparse
import copy
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import v4

from tinytorch._base.files import write_atomically
from tinytorch.course import _notebooks
from tinytorch.course._checking import verify
from tinytorch.course._notebooks import DEMO, IMPORT_LINE, NEEDS_TINYTORCH, exercise_id, tags
from tinytorch.course._registry import EXERCISES, NOTEBOOKS, START_PAGE, find_exercise, find_lesson

ROOT = Path(__file__).resolve().parent.parent
SANITISER = ROOT / "scripts" / "nbval.cfg"
MAX_BYTES = 300_000
MIN_EXERCISES = 6
TAGS = {DEMO, NEEDS_TINYTORCH, "nbval-ignore-output", "raises-exception"}
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
COLAB_CELL = """\
# On Google Colab, this cell installs the course. Anywhere else it does nothing.
import sys

REPOSITORY = "{url}"  # the course's git URL
if "google.colab" in sys.modules:
    REPOSITORY = REPOSITORY or input("The git URL of the course: ")
    %pip install --quiet "git+{{REPOSITORY}}"\
"""


def read(path):
    return nbformat.read(path, as_version=4)


def write(notebook, path):
    nbformat.validate(notebook)
    write_atomically(path, (nbformat.writes(notebook) + "\n").encode())


def lesson_of(notebook):
    """The lesson whose exercises a notebook holds; None for the start page."""
    id = next(filter(None, map(exercise_id, notebook.cells)), None)
    return find_lesson(id.partition(".")[0]) if id else None


# Drafts


def from_draft(text):
    _, *parts = re.split(r"^# %%(.*)\n?", text, flags=re.MULTILINE)
    blocks = [(header.split(), body.strip("\n")) for header, body in zip(parts[::2], parts[1::2])]
    prose = [line for words, body in blocks if words == ["[markdown]"] for line in body.splitlines()]
    commented = all(line.startswith("#") for line in prose if line)
    cells = []
    for words, body in blocks:
        if words == ["[markdown]"]:
            cells.append(v4.new_markdown_cell(re.sub(r"(?m)^# ?", "", body) if commented else body))
        elif words[:1] == ["exercise"]:
            if len(words) != 2 or body.strip():
                sys.exit(
                    f"`# %% {' '.join(words)}` takes one id and no text: its cells come from exercises/."
                )
            cells += _notebooks.exercise_cells(find_exercise(words[1]), 0)
        elif set(words) <= TAGS:
            cells.append(v4.new_code_cell(body.rstrip(), metadata={"tags": words} if words else {}))
        else:
            sys.exit(f"Unknown tag in `# %% {' '.join(words)}`. The tags are {', '.join(sorted(TAGS))}.")
    return v4.new_notebook(cells=cells)


def to_draft(notebook):
    blocks = []
    for cell in notebook.cells:
        if exercise_id(cell):
            blocks += [f"# %% exercise {exercise_id(cell)}"] if cell.cell_type == "code" else []
        elif cell.id != "colab":
            words = ["[markdown]"] if cell.cell_type == "markdown" else tags(cell)
            blocks.append(" ".join(["# %%", *words]) + "\n" + cell.source)
    return "\n".join(blocks)


# Recording


def repository_url():
    """The URL that scripts/links.py wrote into the start page, if it has run."""
    start = NOTEBOOKS / START_PAGE
    sources = [cell.source for cell in read(start).cells if cell.id == "colab"] if start.exists() else []
    return re.search(r'REPOSITORY = "(.*?)"', sources[0])[1] if sources else ""


def colab_cell(url):
    return v4.new_code_cell(COLAB_CELL.format(url=url), id="colab")


def refreshed(notebook):
    """A copy whose generated cells are up to date, with ids that do not change from run to run."""
    cells, number = [], 0
    for cell in copy.deepcopy(notebook.cells):
        if exercise_id(cell):
            if cell.cell_type == "code":
                number += 1
                cells += _notebooks.exercise_cells(find_exercise(exercise_id(cell)), number)
        elif cell.id != "colab":
            twins = sum(other.source == cell.source for other in cells)
            cell.id = f"{zlib.crc32(cell.source.encode()):08x}-{twins}"
            cell.metadata = nbformat.from_dict({"tags": tags(cell)} if tags(cell) else {})
            cells.append(cell)
    first_code = next(i for i, cell in enumerate(cells) if cell.cell_type == "code")
    cells.insert(first_code, colab_cell(repository_url()))
    return v4.new_notebook(cells=cells, metadata=nbformat.from_dict(METADATA))


def environment(**extra):
    """Variables for a kernel that is not swayed by the caller's own course settings."""
    ours = ("TINYTORCH_STRICT", "TINYTORCH_GRADING", "TINYTORCH_PROGRESS")
    return {name: value for name, value in os.environ.items() if name not in ours} | extra


def execute(notebook, **variables):
    """Run a notebook in an empty folder. A cell that raises without a tag for it stops the run."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        client = NotebookClient(
            notebook,
            timeout=600,
            startup_timeout=300,
            store_widget_state=False,
            record_timing=False,
            coalesce_streams=True,
            extra_arguments=["--HistoryManager.enabled=False", "--log-level=ERROR"],
            resources={"metadata": {"path": folder}},
        )
        return client.execute(env=environment(**variables))


def record(notebook, path):
    notebook = execute(refreshed(notebook))
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET_VIEW, None)
            if "image/jpeg" in output.get("data", {}):  # Pillow gives both, and a photograph's PNG is large.
                output.data.pop("image/png", None)
            if output.output_type == "error":  # A traceback holds this machine's paths.
                output.traceback = [f"{output.ename}: {output.evalue}"]
    write(notebook, path)
    print(f"Recorded {path.name}: {path.stat().st_size // 1000} KB")


# Checks. Each takes a notebook's path and yields its problems.


def exercise_form(exercise):
    """The course's own standard, which is higher than what the API demands."""
    is_code = bool(exercise.inputs or exercise.probe)
    rules = {
        "needs at least 2 hints": len(exercise.hints) >= 2,
        "needs an explanation": exercise.explanation,
        "needs 2 known-wrong answers with different sentences": len({w.why for w in exercise.wrong}) >= 2,
        "needs a differently written right answer": not is_code or set(exercise.right) - {exercise.solution},
        "has a mistake number outside 1-25": all(w.mistake in (None, *range(1, 26)) for w in exercise.wrong),
    }
    return [f"{exercise.id} {rule}" for rule, holds in rules.items() if not holds]


def check_exercises(path):
    lesson = lesson_of(read(path))
    for exercise in lesson.exercises if lesson else []:
        yield from exercise_form(exercise)
        yield from verify.problems(exercise, seeds=range(5))
        if importlib.util.find_spec("torch") and not exercise.needs_tinytorch:
            found = verify.problems(exercise, importlib.import_module("torch"), seeds=[0])
            yield from (f"on PyTorch: {problem}" for problem in found)


def check_form(path):
    notebook, text = read(path), path.read_text(encoding="utf-8")
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if path.stat().st_size >= MAX_BYTES:
        yield f"is {path.stat().st_size:,} bytes; the limit is {MAX_BYTES:,}"
    if [cell.source for cell in refreshed(notebook).cells] != [cell.source for cell in notebook.cells]:
        yield "its exercise cells or its Colab cell are out of date: record it again"
    if any(cell.execution_count is None for cell in code):
        yield "has cells that were never run: record it again"
    if WIDGET_VIEW in text or "widgets" in notebook.metadata:
        yield "stores a widget: record it again"
    if found := re.search(r"/(tmp|home|root|work|Users)/[\w.-]+|site-packages", text):
        yield f"holds a path of the machine that recorded it: {found[0]}"
    if any("image/svg+xml" in output.get("data", {}) for cell in code for output in cell.outputs):
        yield "stores an SVG output, which an untrusted copy does not show: use an <img> in HTML"
    if unknown := {tag for cell in code for tag in tags(cell)} - TAGS:
        yield f"has unknown tags: {sorted(unknown)}"
    if path.name != START_PAGE:
        yield from lesson_form(path, notebook, code)


def lesson_form(path, notebook, code):
    lesson = lesson_of(notebook)
    if not lesson or len(lesson.exercises) < MIN_EXERCISES:
        yield f"needs at least {MIN_EXERCISES} exercises"
        return
    if lesson.notebook != path.name or not lesson.summary:
        yield f"{EXERCISES.name}/{lesson.name}.py must give notebook={path.name!r} and a summary"
    if sorted(filter(None, map(exercise_id, code))) != sorted(exercise.id for exercise in lesson.exercises):
        yield "must hold each of its lesson's exercises exactly once"
    if f'progress("{lesson.name}")' not in code[-1].source:
        yield f'its last code cell must be progress("{lesson.name}")'
    portable = "\n".join(cell.source for cell in code if NEEDS_TINYTORCH not in tags(cell))
    if portable.count(IMPORT_LINE) != 1:
        yield f"must hold `{IMPORT_LINE}` exactly once"
    shared = r"(viz|course|datasets|models)\b"
    allowed = rf"{IMPORT_LINE}|from tinytorch\.{shared}.*|from tinytorch import ({shared},? ?)+"
    for line in re.findall(r"(?m)^\s*((?:from|import) (?:tiny)?torch\b[^#\n]*)", portable):
        if not re.fullmatch(allowed, line.strip()):
            yield f"`{line}` would not follow the learner to PyTorch: write `nn = torch.nn` and the like"


def absent_extras(path):
    """The optional packages that this lesson's stored outputs came from, and that aren't installed."""
    code = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "code")
    uses = {"onnxruntime": "import onnxruntime", "mpi4py": "dist.launch("}
    return [name for name, sign in uses.items() if sign in code and not importlib.util.find_spec(name)]


def check_nbval(path):
    mode = "--nbval"
    if absent := absent_extras(path):  # not every platform has wheels for them
        print(f"{path.name}: run, but not compared with its stored outputs, without {' and '.join(absent)}")
        mode = "--nbval-lax"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, path.name).write_bytes(path.read_bytes())
        options = [mode, "--nbval-current-env", "--nbval-kernel-startup-timeout=300", "-q", "--color=no"]
        command = [sys.executable, "-m", "pytest", *options, f"--nbval-sanitize-with={SANITISER}", path.name]
        run = subprocess.run(
            command, cwd=folder, env=environment(), capture_output=True, encoding="utf-8", errors="replace"
        )
    if run.returncode:
        yield "\n".join(line[:300] for line in (run.stdout + run.stderr).splitlines()[-120:])


def run_solved(notebook, without=None, **variables):
    """Yields the error, if there is one. Otherwise returns the notebook that ran."""
    notebook = _notebooks.solved(notebook)
    notebook.cells = [cell for cell in notebook.cells if without not in tags(cell)]
    try:
        return execute(notebook, TINYTORCH_STRICT="1", **variables)
    except CellExecutionError as error:
        yield re.sub(r"\x1b\[[0-9;]*m", "", str(error))[-4000:]


def briefly(source):
    """A demonstration with its long training cut short."""
    return re.sub(r"\b(steps=|STEPS = )\d+", r"\g<1>2", source)


def with_each_cell_again(notebook):
    """The lesson, then each cell once more, with the variables as Run All left them."""
    again = [v4.new_code_cell("_after_run_all = dict(globals())")]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            again += [v4.new_code_cell("globals().update(_after_run_all)"), copy.deepcopy(cell)]
            again[-1].id = f"again-{cell.id}"
            again[-1].source = briefly(cell.source) if DEMO in tags(cell) else cell.source
    return v4.new_notebook(cells=notebook.cells + again, metadata=notebook.metadata)


def shown(cell):
    """A cell's outputs as text, less what nbval ignores too."""
    parts = [output.get("text") or output.get("data", {}) for output in cell.outputs]
    text = "".join(p if isinstance(p, str) else p.get("text/html") or p.get("text/plain", "") for p in parts)
    for pattern in re.findall(r"(?m)^regex: (.*)", SANITISER.read_text(encoding="utf-8")):
        text = re.sub(pattern, "", text)
    return text


def check_solved(path, afterwards=()):
    """Run All, then each cell again, then the code in `afterwards`.

    The second time a cell shows the same, unless it is a demonstration (it may train on) or a measurement.
    """
    notebook = with_each_cell_again(read(path))
    notebook.cells += map(v4.new_code_cell, afterwards)
    ran = yield from run_solved(notebook)
    cells = {cell.id: cell for cell in ran.cells if cell.cell_type == "code"} if ran else {}
    for id, first in cells.items():
        again = cells.get(f"again-{id}")
        if again and not {DEMO, "nbval-ignore-output"} & set(tags(first)) and shown(again) != shown(first):
            yield f"shows something else when it is run again; let it make what it uses:\n{first.source}"


def check_grading(path):
    """As the grader runs it: no demonstrations, and every answer judged at the end, on another seed."""
    notebook = read(path)
    if lesson := lesson_of(notebook):
        judge_all = (
            "from tinytorch.course import _registry\n"
            "from tinytorch.course._checking import evaluate as _evaluate\n"
            f"for _exercise in _registry.find_lesson({lesson.name!r}).exercises:\n"
            "    _result = _evaluate.evaluate(_exercise, globals(), 7)\n"
            "    assert _result.score, f'{_exercise.id}: {_result.feedback}'"
        )
        notebook.cells.append(v4.new_code_cell(judge_all))
        yield from run_solved(notebook, without=DEMO, TINYTORCH_GRADING="1")


def check_pytorch(path):
    notebook = read(path)
    for cell in notebook.cells:
        cell.source = cell.source.replace(IMPORT_LINE, "import torch")
    yield from run_solved(notebook, without=NEEDS_TINYTORCH)


CHECKS = {
    "form": check_form,
    "exercises": check_exercises,
    "nbval": check_nbval,
    "solved": check_solved,
    "grading": check_grading,
    "pytorch": check_pytorch,
}


def check(path, names):
    passed = True
    for name in names:
        start = time.perf_counter()
        found = list(CHECKS[name](path))
        print(f"{path.name} {name}: {'FAILED' if found else 'ok'} ({time.perf_counter() - start:.0f} s)")
        for problem in found:
            print(f"  {problem}")
        sys.stdout.flush()
        passed &= not found
    return passed


def notebooks_named(prefixes):
    paths = []
    for prefix in prefixes or [""]:
        found = sorted(NOTEBOOKS.glob(f"{Path(prefix).stem}*.ipynb"))
        paths += found or sys.exit(f"No notebook in {NOTEBOOKS.name}/ starts with {prefix!r}.")
    return paths


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["build", "draft", "record", "check"])
    parser.add_argument("names", nargs="*", help="drafts for build; otherwise lesson numbers (default: all)")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS), help="checks to run")
    parser.add_argument("--jobs", type=int, default=1, help="lessons to check at once with --only nbval")
    args = parser.parse_args()
    if args.jobs != 1 and args.only != ["nbval"]:
        parser.error("--jobs goes with --only nbval")
    if args.command == "check":
        paths = notebooks_named(args.names)
        with ThreadPoolExecutor(args.jobs) as pool:
            each = map if args.jobs == 1 else pool.map
            results = list(each(lambda path: check(path, args.only), paths))
        sys.exit(0 if all(results) else 1)
    if args.command == "build":
        for draft in args.names or parser.error("build needs a draft"):
            notebook = from_draft(Path(draft).read_text(encoding="utf-8-sig"))
            lesson = lesson_of(notebook)
            name = lesson.notebook if lesson else f"{Path(draft).stem}.ipynb"
            record(notebook, NOTEBOOKS / (name or sys.exit('Give the Lesson a notebook="NN-name.ipynb".')))
        return
    for path in notebooks_named(args.names):
        if args.command == "draft":
            print(to_draft(read(path)))
        else:
            record(read(path), path)


if __name__ == "__main__":
    try:
        main()
    except CellExecutionError as error:
        sys.exit(re.sub(r"\x1b\[[0-9;]*m", "", str(error))[-4000:])
