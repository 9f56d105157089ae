"""The model as a data contract."""

import json

import pytest

from stream_acq.model.description import share
from stream_acq.problem import Problem, Variable
from stream_acq.sequential.findings import NearRule, Suspect
from tests.model.reference import accepted_by, all_rows, loosened, model_of

SHOP = loosened(
    Problem(
        "shop",
        (
            Variable("id", "text"),
            *(Variable(name, "time") for name in ("placed", "shipped")),
            Variable("buyer.country", "category", values=("DE", "FR", "US")),
            Variable("currency", "category", values=("EUR", "USD")),
            Variable("mail", "category", values=("ann@example.org", "bo@example.org")),
            Variable("paid", "bool"),
            *(Variable(name, "real") for name in ("net", "sales tax", "total", "tip")),
        ),
    )
)


def rules_in(model):
    return [line.strip() for line in model.render().split("):\n")[1].split("\n\n")[0].splitlines()]


@pytest.mark.parametrize(
    ("texts", "line"),
    [
        (["abs(total - (net + sales_tax)) <= 0.005"], "total == net + `sales tax` (within 0.005)"),
        (["abs(total - net) <= 50"], "abs(total - net) <= 50"),
        (["paid or tip == 0", "paid or total <= 9"], "if not paid, then tip == 0 and total <= 9"),
        (['tip == 0 or currency != "EUR"'], 'if currency == "EUR", then tip == 0'),
        (["not paid or tip >= 1", "not paid or net > 0"], "if paid, then tip >= 1 and net > 0"),
        (
            ['buyer_country not in ("DE", "FR") or not paid or net > 0'],
            'if buyer.country in ["DE", "FR"] and paid, then net > 0',
        ),
        (["tip == 0 or net == 0"], "tip == 0 or net == 0"),
        (["net is not None or tip is None"], "if net is missing, then tip is missing"),
        (
            ["(net is None) == (tip is None)", "(net is None) == (id is None)"],
            "missing together: net, tip, id",
        ),
        (['(tip is None) == (currency == "EUR")'], 'tip is missing just when currency == "EUR"'),
        (["net is not None", "id is not None"], "never missing: net, id"),
        (["not paid"], "always false: paid"),
        (["unique(id, placed)"], "(id, placed) is unique"),
        (["decides(id, net)", "decides(id, tip)"], "id decides net, tip"),
        (["decides(id, mail)", "decides(mail, id)"], "id and mail decide each other"),
        (["net >= 0", "net < 1000"], "0 <= net < 1000"),
    ],
)
def test_rules_in_words(texts, line):
    assert rules_in(model_of(SHOP, texts)) == [line]


def test_a_mapping_is_one_line_and_the_report_may_omit_values():
    clauses = ['buyer_country != "DE" or currency == "EUR"', 'currency != "USD" or buyer_country == "US"']
    model = model_of(
        SHOP, ["decides(buyer_country, currency)", 'buyer_country in ["DE", "FR", "US"]', *clauses]
    )
    model.constraints[0].table = [[0, 0], [1, 0], [2, 1]]
    assert rules_in(model) == [
        'buyer.country decides currency: "DE", "FR" -> "EUR"; "US" -> "USD"',
        'buyer.country in ["DE", "FR", "US"]',
    ]
    assert "ann@" in model.text() and "ann@" not in model.text(False) and "EUR" not in model.text(False)


def test_groups_strength_exceptions_and_bounds():
    texts = ["net >= 0", "tip >= 0", "placed <= shipped", "tip <= total", "unique(id)", "total == net + tip"]
    model = model_of(SHOP, [*texts, "id is not None", "tip <= 50"], provisional=["placed <= shipped"])
    for constraint in model.constraints:
        constraint.at_most, constraint.trials = 0.00123, 5000
    model.constraints[1].evidence, model.constraints[2].evidence = 9, 99
    model.constraints[5].exceptions, model.constraints[5].at_most = 15, 0.007
    findings = model.findings
    findings.near = [NearRule("decides(mail, currency)", "dependency", "", [], 33, 1000)]
    findings.flag_rate, findings.noise, findings.suspects = 0.004, 0.1, [Suspect(3, True, 1)]
    model.constraints[4].at_most = 1
    assert model.render().split("\n\n", 1)[1] == (
        "Compact model (7 constraints):\n"
        "  Identities\n    total == net + tip  # 15 exceptions in 5,000; at most 0.7%\n"
        "  Keys and dependencies\n    id is unique  # no bound yet\n"
        "  Comparisons\n    tip <= total\n    placed <= shipped  # provisional\n"
        "  Presence\n    never missing: id\n"
        "  Values\n    0 <= tip <= 50\n    net >= 0\n\n"
        "Near rules, which are not enforced:\n  mail decides currency  # 33 exceptions in 1,000\n\n"
        "Bound: at most 0.13% of solutions break any one rule, unless its line says otherwise (99% sure)\n"
        "Flag rate: expect the model to flag about 0.4% of new solutions\n"
    )


def test_a_wide_table_fits_on_a_page():
    problem = loosened(Problem("wide", tuple(Variable(f"c{n}", "real") for n in range(100))))
    model = model_of(problem, [rule for n in range(100) for rule in (f"0 <= c{n} <= 9", f"c{n} is not None")])
    model.findings.near = [NearRule(f"c{n} < c{n + 1}", "compare", "<", [], 30, 900) for n in range(99)]
    text = model.render()
    assert text.count("\n") == 60 and all(f"0 <= c{n} <= 9" in text for n in range(100))
    assert "more: see --format json" in text


def test_what_is_learned_of_every_cell_of_an_array_is_said_once():
    problem = loosened(Problem("square", (Variable("i", "int", 0, 3, (2, 2)),)))
    texts = [f"{cell.symbol} {end}" for cell in problem.cells for end in (">= 1", "<= 2")]
    model = model_of(problem, [*texts, "all(i[a,b] is not None for a in range(2) for b in range(2))"])
    assert model.compact[0] == "all(1 <= i[i_,j] <= 2 for i_ in range(2) for j in range(2))"
    assert len(model.compact) == 2 and rules_in(model)[-1] == "never missing: i"
    rows = all_rows(problem)
    assert (accepted_by(model.compact, problem, rows) == accepted_by(texts, problem, rows)).all()


@pytest.mark.parametrize("format", ["text", "json", "cpmpy", "minizinc", "dimacs", "sql"])
def test_no_format_holds_a_terminal_escape(format):
    values = ("\x1b]0;title\x07", "\x9b31m", "a\nb")
    problem = loosened(Problem("odd", (Variable("c", "category", values=values), Variable("t", "text"))))
    texts = [f"c != {json.dumps(value, ensure_ascii=False)}" for value in values[:2]]
    output = model_of(problem, [*texts, 't != "\x9b2J"']).render(format)
    assert output.replace("\n", "").isprintable()
    assert format != "json" or json.loads(output)["compact"][:2] == texts


def test_a_share_is_rounded_up():
    assert [*map(share, (0.00004201, 0.02, 0.0999, 1))] == ["0.0043%", "2%", "10%", "100%"]
