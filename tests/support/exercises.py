"""Small tasks with failing and passing answers, in each layout that the trainer reads."""

import csv
import json
from itertools import product

_FOLDS = {"total": ("0", "+"), "product": ("1", "*"), "bits": ("0", "|"), "mix": ("0", "^")}
_TESTS = {"above": ">", "below": "<", "from": ">=", "until": "<="}
_SIGNATURE = '''def {fold}_{test}(numbers, limit):
    """Return the {fold} of the numbers {test} the limit."""
'''
_BODY = """    result = {start}
    for number in numbers:
        if number {sign} limit:
            result {operator}= number
    return result
"""
_METHOD = """static int {fold}_{test}(int[] numbers, int limit) {{
    int result = {start};
    for (int number : numbers) {{
{span}    }}
    return result;
}}
"""
_SPAN = "        if (number {sign} limit)\n            result {operator}= number;\n"
_COLUMNS = "idx model dataset task_id meta model_output closest_gt token_logprobs execution question answer"


def _exercises():
    """Each task, a wrong answer to it as a body or a span, and a right one."""
    for number, (fold, test) in enumerate(product(_FOLDS, _TESTS)):
        start, operator = _FOLDS[fold]
        right = {"fold": fold, "test": test, "start": start, "operator": operator, "sign": _TESTS[test]}
        wrong = right | ({"sign": "!="} if number % 2 else {"operator": "-"})
        prompt, solution = _SIGNATURE.format(**right), (_SIGNATURE + _BODY).format(**right)
        names = {}
        exec(solution, names)
        tests = f"assert {fold}_{test}([1, 2, 3, 6], 2) == {names[f'{fold}_{test}']([1, 2, 3, 6], 2)}\n"
        task = {"task_id": f"sums/{number}", "dataset": "sums", "language": "python", "tests": tests}
        yield task | {"prompt": prompt, "solution": solution}, _BODY.format(**wrong), _BODY.format(**right)
        if number < 14:
            prompt = _METHOD.format(span=f"<bug>\n{_SPAN.format(**right | {'sign': '=='})}</bug>\n", **right)
            solution = _METHOD.format(span=_SPAN.format(**right), **right)
            task = {"task_id": f"sums-java/{number}", "dataset": "sums-java", "language": "java"}
            yield (
                task | {"prompt": prompt, "solution": solution},
                _SPAN.format(**wrong),
                _SPAN.format(**right),
            )


def tasks():
    return [task for task, _, _ in _exercises()]


def _whole(task, part):
    before, _, rest = task["prompt"].partition("<bug>\n")
    return before + part + rest.partition("</bug>\n")[2]


def generations():
    return [
        {key: value for key, value in task.items() if key != "tests"}
        | {"model": model, "code": _whole(task, part), "passed": not error, "error": error}
        for task, wrong, right in _exercises()
        for model, part, error in (("weak", wrong, "AssertionError"), ("strong", right, None))
    ]


def collu_rows():
    rows = (
        (
            number,
            f"Coder-{number % 3}",
            task["dataset"],
            task["task_id"],
            "{}",
            wrong,
            right,
            '[["é;", -0.1]]' * 50,
        )
        for number, (task, wrong, right) in enumerate(_exercises())
    )
    return [
        dict(
            zip(
                _COLUMNS.split(),
                (*row, "AssertionError: größer", task["prompt"], task["solution"]),
                strict=True,
            )
        )
        for row, task in zip(rows, tasks(), strict=True)
    ]


def write_csv(path, rows=None, delimiter=";"):
    rows = rows or collu_rows()
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
