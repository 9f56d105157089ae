import csv
import io
import json
from collections import Counter
from datetime import date

import pandas as pd
import pytest
import xlsxwriter
from click.testing import CliRunner

from stream_acq import InputError, Model, ScheduleModel, learn_schedules
from stream_acq.cli import main
from stream_acq.schedules.engine import ScheduleEngine, read_examples, schedule_problem
from stream_acq.schedules.measures import Cover
from stream_acq.schedules.reading import read_listings
from stream_acq.schedules.writing import rows_of
from tests.schedules import made

ROSTER, OTHER, SEASON = made.roster(0), made.roster(1, 14, 42, date(2027, 5, 5)), made.season(0)
MODEL, LEAGUE = learn_schedules(ROSTER), learn_schedules(SEASON)
SUCCESSIONS = {f'succession("{first}", "{then}") <= 0' for first, then in made.FORBIDDEN}
COVERS = {f'cover("shift", "{shift}") >= 1' for shift in made.SHIFTS}


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def saved(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [rows[0], *(row.values() for row in rows)] if isinstance(rows[0], dict) else rows
        )
    return path


def as_sheet(rows, spelt=str, corner="nurse", off=""):
    days, people = (sorted({row[name] for row in rows}) for name in ("date", "nurse"))
    shifts = {(row["nurse"], row["date"]): row["shift"] for row in rows}
    top = [corner, *(spelt(date.fromisoformat(day)) for day in days)]
    return [top, *([person, *(shifts.get((person, day), off) for day in days)] for person in people)]


def dicts(listing):
    top, *rows = rows_of(listing)
    return [dict(zip(top, row, strict=True)) for row in rows]


def texts(model, rows):
    (verdict,) = model.check(rows)
    return [breach.text for breach in verdict.violated]


def test_one_roster_gives_its_rules():
    never = 'rows_of(["P0-0", "P0-1", "P0-2", "P0-3"], "role", "Lead") <= 0'
    wanted = {'rows("date", "nurse") <= 1', "run() >= 3", "run() <= 6", "rest() >= 2", never}
    assert set(MODEL.compact) >= wanted | SUCCESSIONS | COVERS
    assert "run() <= 5" in [rule.text for rule in MODEL.rules if rule.near]
    assert "A run of work lasts 3 to 6 days" in str(MODEL) and "No Day or Early follows Late" in str(MODEL)


def test_other_people_and_dates_pass_and_an_edge_cuts_no_rule():
    assert [text for text in texts(MODEL, OTHER) if "at most" not in text] == []


def test_a_habit_of_one_person_is_no_rule_of_the_ward():
    rows = [row for row in made.at_random(1) if (row["nurse"], row["shift"]) != ("P0", "Early")]
    assert {rule.measure.family for rule in learn_schedules(rows).rules} <= {"key", "never"}


@pytest.mark.parametrize(
    "options", [{}, {"corner": "", "off": "OFF"}, {"spelt": lambda day: f"{day:%d/%m/%Y}"}], ids=str
)
def test_a_sheet_gives_the_rules_of_the_long_table(tmp_path, options):
    sheet = as_sheet(ROSTER, **options)
    sheet = [[*sheet[0], "Total"], *([*row, 50] for row in sheet[1:]), ["At work", *[8] * len(sheet[0])]]
    model = learn_schedules(saved(tmp_path / "sheet.csv", sheet))
    of_shifts = [rule for rule in MODEL.rules if '"role"' not in rule.text and "rows(" not in rule.text]
    assert [rule for rule in model.rules if "rows(" not in rule.text] == of_shifts
    assert texts(model, ROSTER) == texts(MODEL, tmp_path / "sheet.csv") == []


def test_a_workbook_with_a_title_and_real_dates(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "ward.xlsx", {"default_date_format": "ddd d mmm"}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Ward 3, spring")
        for line, cells in enumerate(as_sheet(ROSTER, lambda day: day), 2):
            sheet.write_row(line, 0, cells)
    assert set(learn_schedules(tmp_path / "ward.xlsx").compact) >= SUCCESSIONS | COVERS


def test_each_planted_fault_is_named_with_its_place():
    first = ROSTER[100]
    assert f"{first['nurse']}, {first['date']}: Each nurse has at most one shift a day (here 2)" in texts(
        MODEL, [*ROSTER, first]
    )
    days = sorted({row["date"] for row in ROSTER})

    def with_line(*shifts):
        kept = [
            row
            for row in ROSTER
            if row["nurse"] != "P0-5" or not days[19] <= row["date"] <= days[20 + len(shifts)]
        ]
        return kept + [
            {"date": d, "nurse": "P0-5", "shift": s, "role": "Staff"}
            for d, s in zip(days[20:], shifts, strict=False)
        ]

    assert f"P0-5, {days[21]} to {days[22]}: No Early follows Night" in texts(
        MODEL, with_line("Night", "Night", "Early")
    )
    assert f"P0-5, {days[20]} to {days[31]}: A run of work lasts at most 6 days (here 12)" in texts(
        MODEL, with_line(*["Day"] * 12)
    )
    uncovered = [row for row in ROSTER if (row["date"], row["shift"]) != (days[9], "Night")]
    assert f"{days[9]}: Each day has at least 1 on shift Night (here 0)" in texts(MODEL, uncovered)


def test_one_season_gives_its_rules_and_they_hold_at_another_size():
    assert made.season_faults(SEASON) == []
    exactly = {
        f"rows({by}) {side} 1"
        for by in ('"home", "away"', '"round", "home or away"')
        for side in ("<=", ">=")
    }
    assert set(LEAGUE.compact) == exactly | {
        "same_sides() <= 0",
        "unmirrored() <= 0",
        'run("home") <= 2',
        'run("away") <= 2',
    }
    assert texts(LEAGUE, made.season(1, 10)) == []
    swapped = [dict(row) for row in SEASON]
    swapped[0]["round"], swapped[20]["round"] = swapped[20]["round"], swapped[0]["round"]
    assert f"{SEASON[0]['away']}, round 1: Each home or away has at least one row a round (here 0)" in texts(
        LEAGUE, swapped
    )


def test_one_timetable_gives_its_clashes_and_a_new_one():
    rows = made.timetable(0)
    model = learn_schedules(rows)
    assert set(model.compact) == {
        'rows("course", "day", "period") <= 1',
        'rows("room", "day", "period") <= 1',
    }
    new = dicts(model.solve(rows, {"C0,Mon,1": "R3"}, solver="scip").listing)
    assert (
        len({(r["course"], r["day"], r["period"]) for r in new})
        == len({(r["room"], r["day"], r["period"]) for r in new})
        == len(rows)
    )
    assert any(
        row.items() >= {"course": "C0", "day": "Mon", "period": "1", "room": "R3"}.items() for row in new
    )


def test_random_schedules_give_no_rule_beyond_their_shape():
    found = [{rule.text for rule in learn_schedules(made.at_random(seed)).rules} for seed in range(40)]
    assert sum(bool(texts - {'rows("date", "nurse") <= 1'}) for texts in found) <= 2


def test_a_new_roster_keeps_the_rules_and_the_wishes_in_the_form_that_came(tmp_path):
    (tmp_path / "model.json").write_text(MODEL.render("json"))
    like = as_sheet([row for row in OTHER if row["date"] < "2027-05-19"], lambda day: f"{day:%d.%m.%Y}")
    wishes = ("--set", "P1-0,2027-05-07=Night", "--set", "shift[P1-1,2027-05-07]=off", "--time-limit", 40)
    output = run(
        "solve", tmp_path / "model.json", "--like", saved(tmp_path / "like.csv", like), *wishes
    ).stdout
    top, *lines = csv.reader(io.StringIO(output))
    assert (top, [line[0] for line in lines]) == (like[0], [line[0] for line in like[1:]])
    assert (lines[0][3], lines[1][3]) == ("Night", "")
    rows = [
        {"date": day, "nurse": line[0], "shift": s} for line in lines for day, s in enumerate(line[1:]) if s
    ]
    assert made.roster_faults(rows, longest=6) == []


def test_a_new_season_has_the_fewest_breaks():
    plan = LEAGUE.solve(made.season(2, 6))
    assert made.season_faults(dicts(plan.listing)) == []
    assert (plan.status, len(plan.verdict.near)) == ("optimal", 3 * 6 - 6)  # de Werra's bound
    assert all(row["date"] for row in dicts(plan.listing))


def test_wishes_that_break_a_rule_or_name_nobody():
    like = [row for row in ROSTER if row["date"] < "2026-03-10"]
    assert MODEL.solve(like, {"P0-0,2026-03-03": "Night", "P0-0,2026-03-04": "Day"}).status == "infeasible"
    with pytest.raises(InputError, match="the schedule has no 'Zoe'"):
        MODEL.solve(like, {"Zoe,2026-03-03": "Night"})


def test_rules_come_and_go_whatever_the_batches_and_restarts():
    problem = schedule_problem("ward")
    lax = [
        [row | {"shift": "Late"} if k % 9 == 0 else row for k, row in enumerate(made.roster(s, 14, 28))]
        for s in (2, 3)
    ]
    rows, labels, names, *_ = read_examples([ROSTER, ROSTER, *lax], problem)
    whole, events = ScheduleEngine(problem).update(rows, labels, names), []
    engine = ScheduleEngine(problem)
    for k in range(len(rows)):
        events += engine.update(rows[k : k + 1], labels[k : k + 1], names)
        engine, arrays = ScheduleEngine(problem), engine.snapshot()
        engine.restore(arrays)
    assert whole == events and [event.seq for event in events] == list(range(len(events)))
    fate = [(e.type, e.example) for e in events if e.constraint == 'succession("Late", "Early") <= 0']
    assert fate == [("accept", 0), ("retract", 2)]
    assert whole.violations[0].example == 2 and any(
        "No Early follows Late" in text for text in whole.violations[0].violated
    )
    assert engine.progress().repeats == 1


def test_one_slip_among_many_schedules_retracts_nothing():
    assert 'rows("date", "nurse") <= 1' in learn_schedules(ROSTER, [*OTHER, OTHER[50]]).compact


def test_the_commands(tmp_path):
    seasons = [row | {"season": name} for name in (1, 2) for row in made.season(name, 14)]
    file, state = saved(tmp_path / "league.csv", seasons), ("--state", tmp_path / "state")
    assert "give --schedule" in run("learn", saved(tmp_path / "r.csv", ROSTER), "--bias", "bound").stderr
    model = run(
        "learn", file, "--schedule", "--per", "season", "--format", "json", *state, "--events", tmp_path / "e"
    ).stdout
    assert json.loads(model)["examples"] == 2 and '"type":"accept"' in (tmp_path / "e").read_text()
    (tmp_path / "model.json").write_text(model)
    assert (
        ScheduleModel.load(tmp_path / "model.json").compact
        == json.loads(run("model", *state, "--format", "json").stdout)["compact"]
    )
    seasons[-1]["home"], seasons[-1]["away"] = seasons[-1]["away"], "<b>Team 2-0</b>"
    bad = saved(tmp_path / "bad.csv", seasons[len(seasons) // 2 :])
    checked = json.loads(
        run("check", tmp_path / "model.json", saved(file, seasons), "--format", "json", status=1).stdout
    )
    assert [example["satisfied"] for example in checked["examples"]] == [True, False]
    assert "learned from 3 schedules" in run("learn", bad, *state).stdout
    assert "holds schedules" in run("network", *state, status=2).stderr
    page = run("report", *state, "-o", "-").stdout
    assert 'class="schedule"' in page and "&lt;b&gt;Team" in page and "<b>Team" not in page


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"a": k, "b": -k} for k in range(9)], {}, "no column names people"),
        (ROSTER, {"along": "shift"}, "--along needs a column of dates or whole numbers"),
        (ROSTER, {"per": "ward"}, "no column 'ward' for --per"),
        ([*ROSTER[:200], ROSTER[0] | {"nurse": None}], {}, "row 201 has no nurse"),
        (
            [*made.at_random(2)[:300], made.at_random(2)[0] | {"date": "9999-01-01"}],
            {},
            "date runs from .* past the limit",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_schedule_is_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        learn_schedules(rows, **options)


def of_shifts(model):
    return [rule for rule in model.rules if '"role"' not in rule.text and rule.measure.family != "key"]


def stacked(sheet):
    return [*([row[0], *row[1:43]] for row in sheet), [], *([row[0], *row[43:]] for row in sheet)]


SHEET = as_sheet(ROSTER)
WEEKDAYS = ["Day", *(f"{date.fromisoformat(day):%a}" for day in SHEET[0][1:])]


def blank(name):
    return [name, *[""] * (len(SHEET[0]) - 1)]


SHEETS = {
    "teams": [["Team", *SHEET[0]], *(["AB"[k % 2] * (k < 2), *row] for k, row in enumerate(SHEET[1:]))],
    "two names": [
        ["First", "Last", *SHEET[0][1:]],
        *([f"F{k // 4}", f"L{k % 4}", *row[1:]] for k, row in enumerate(sorted(SHEET[1:]))),
    ],
    "weekdays below": [SHEET[0], WEEKDAYS, *SHEET[1:]],
    "weekdays above": [WEEKDAYS, *SHEET],
    "an empty first column": [["", *row] for row in SHEET],
    "date in the corner": as_sheet(ROSTER, corner="date"),
    "stacked": stacked(SHEET),
    "days down": [*zip(*SHEET, strict=True)],
    "leave": as_sheet(ROSTER, off="AL"),
    "a section": [*SHEET[:5], blank("Night team"), *SHEET[5:]],
    "sections": [SHEET[0], blank("Seniors"), *SHEET[1:5], blank("Juniors"), *SHEET[5:]],
}


@pytest.mark.parametrize("form", SHEETS)
def test_a_sheet_as_people_keep_it(tmp_path, form):
    assert of_shifts(learn_schedules(saved(tmp_path / "sheet.csv", SHEETS[form]))) == of_shifts(MODEL)


def test_headings_of_sections_are_no_people_but_a_blank_row_may_be_one(tmp_path):
    def people(sheet):
        (listing,) = read_listings(saved(tmp_path / "sheet.csv", sheet), {})
        return list(dict.fromkeys(listing.columns["nurse"]))

    names = [row[0] for row in SHEET[1:]]
    assert people(SHEETS["a section"]) == people(SHEETS["sections"]) == names
    assert people([SHEET[0], blank("Ann Ward"), *SHEET[1:], blank("Bo")]) == ["Ann Ward", *names, "Bo"]
    assert people([SHEET[0], *map(blank, ["Ward 3", "Ann", "Cover:", "Bo"])]) == ["Ann", "Bo"]
    assert people([SHEET[0], *map(blank, ["Team A", "Team B"])]) == ["Team A", "Team B"]


def test_decoys_in_one_grid_count_as_so_many_schedules():
    schedule = MODEL.schedule(read_listings(ROSTER, {})[0])
    (stack,) = schedule.decoys("starts", 3)
    days = Cover("shift", "Night").evidence(stack).reshape(3, -1)
    assert days.sum(axis=1).tolist() == [sum(row["shift"] == "Night" for row in ROSTER)] * 3
    assert len({*map(tuple, days)}) == 3


def test_each_kind_of_model_names_the_reader_of_the_other(tmp_path):
    (tmp_path / "plain.json").write_text('{"version": 2}')
    (tmp_path / "ward.json").write_text(MODEL.render("json"))
    for kind, name, message in [
        (ScheduleModel, "plain.json", "`Model.load`"),
        (ScheduleModel, "absent.json", "cannot read"),
        (Model, "ward.json", "`ScheduleModel.load`"),
    ]:
        with pytest.raises(InputError, match=message):
            kind.load(tmp_path / name)


@pytest.mark.parametrize("spelling", ["%d", "%d-%b", "%a %d"])
def test_days_with_no_year_keep_their_order(tmp_path, spelling):
    sheet = as_sheet(ROSTER, lambda day: day.strftime(spelling), off="U")
    assert set(learn_schedules(saved(tmp_path / "sheet.csv", sheet), off=["u"]).compact) >= SUCCESSIONS | {
        "run() >= 3"
    }


def test_a_start_falls_on_the_day_that_is_written_and_goes_with_the_shift():
    hours = dict(zip(made.SHIFTS, ("06", "09", "14", "22"), strict=True))
    rows = [row | {"date": f"{row['date']}T{hours[row['shift']]}:00:00+10:00"} for row in ROSTER]
    model = learn_schedules(rows)
    assert (
        of_shifts(model)
        == of_shifts(learn_schedules([r | {"date": r["date"].replace("-", "")} for r in ROSTER]))
        == of_shifts(MODEL)
    )
    assert all(row["date"][11:13] == hours[row["shift"]] for row in dicts(model.solve(rows[:60]).listing))


def test_shifts_in_another_letter_case_are_checked_and_unknown_ones_named():
    def nights(first, then):
        return [{"date": f"2026-03-0{k}", "nurse": "Ann", "shift": s} for k, s in enumerate((first, then), 2)]

    assert "Ann, 2026-03-02 to 2026-03-03: No Early follows Night" in texts(MODEL, nights("night", "EARLY"))
    assert "No rule knows ['Course'] in shift." in MODEL.check(nights("Night", "Course"))[0].notes
    with pytest.raises(InputError, match=r"has \['E', 'N'\] for shift, and the model"):
        MODEL.check(nights("N", "E"))


@pytest.mark.parametrize("teams", [8, 9])
def test_a_single_round_robin(teams):
    games = made.season(0, teams + teams % 2)
    rows = [r for r in games[: len(games) // 2] if "Team 0-9" not in (r["home"], r["away"])]
    new = dicts(learn_schedules(rows).solve(rows, time_limit=20).listing)
    assert len({frozenset((row["home"], row["away"])) for row in new}) == len(new) == len(rows)


def test_people_are_told_from_places():
    rows = [
        {"date": row["date"], "doctor": row["nurse"], "ward": f"W{k % 20}"} for k, row in enumerate(ROSTER)
    ]
    assert learn_schedules(rows).learned.roles.who == ("doctor",)
    assert learn_schedules(rows, who="ward").learned.roles.who == ("ward",)


def test_check_leaves_out_the_columns_to_ignore(tmp_path):
    (tmp_path / "model.json").write_text(MODEL.render("json"))
    sheet = [[row[0], f"Phone {k}" if k else "phone", *row[1:]] for k, row in enumerate(SHEET)]
    sheet[1][2:10] = ["Day"] * 8
    file = saved(tmp_path / "sheet.csv", sheet)
    output = run("check", tmp_path / "model.json", file, "--ignore", "phone", status=1).stdout
    assert "P0-0, 2026-03-02 to " in output and "Phone" not in output


@pytest.mark.parametrize("option", [("--label", "role"), ("--no-header",), ("--shuffle", 0)], ids=str)
def test_an_option_that_would_have_no_effect_is_refused(tmp_path, option):
    refusal = run("learn", saved(tmp_path / "r.csv", ROSTER), "--schedule", *option, status=2).stderr
    assert f"{option[0]} does not apply to schedules" in refusal


@pytest.mark.parametrize("days", [slice(1, 10), slice(-9, None)], ids=["start", "end"])
def test_a_run_that_an_edge_cuts_may_still_be_too_long(tmp_path, days):
    sheet = [list(row) for row in SHEET]
    sheet[1][days] = ["Early" if days.stop else "Night"] * 9
    file = saved(tmp_path / "sheet.csv", sheet)
    model = learn_schedules(file)
    assert texts(model, file) == []
    assert any(breach.length >= 9 for breach in model.check(file)[0].near)


def test_the_index_of_a_data_frame_may_hold_the_people_or_the_dates():
    table = pd.DataFrame(ROSTER)
    assert learn_schedules(table.set_index("date")).compact == MODEL.compact
    assert learn_schedules(table.set_index("date", drop=False)).compact == MODEL.compact
    sheet = table.pivot(index="nurse", columns="date", values="shift")
    assert of_shifts(learn_schedules(sheet)) == of_shifts(MODEL)


def test_a_wish_names_a_person_whose_name_has_a_comma():
    names = {"P0-0": "Smith, Jo [RN]", "P0-1": "Smith"}
    like = [
        row | {"nurse": names.get(row["nurse"], row["nurse"])} for row in ROSTER if row["date"] < "2026-03-10"
    ]
    plan = MODEL.solve(like, {"smith, jo [RN],2026-03-03": "Night", "Smith,2026-03-03": "Day"}, time_limit=20)
    shifts = {row["nurse"]: row["shift"] for row in dicts(plan.listing) if row["date"] == "2026-03-03"}
    assert (shifts["Smith, Jo [RN]"], shifts["Smith"]) == ("Night", "Day")


def test_faults_in_a_call_from_python_are_named():
    with pytest.raises(InputError, match="at least one schedule"):
        learn_schedules()
    with pytest.raises(InputError, match="unknown solver 'gurobi'"):
        MODEL.solve(ROSTER, solver="gurobi", time_limit=1)


def test_a_column_of_occasional_remarks_is_not_taken_for_the_shift():
    rows = [
        {
            "date": row["date"],
            "nurse": row["nurse"],
            "type": row["shift"],
            "remark": f"R{k % 7}" * (k % 10 == 0),
        }
        for k, row in enumerate(ROSTER)
    ]
    assert set(learn_schedules(rows).compact) >= SUCCESSIONS


def test_somebody_who_is_away_throughout_does_not_let_all_stay_away():
    rows = [{"day": day, "nurse": f"N{n}", "shift": "off"} for day in range(14) for n in range(4)]
    rows = [row | {"shift": "Day"} if k % 4 and k % 3 == 0 else row for k, row in enumerate(rows)]
    worked = Counter(row["nurse"] for row in dicts(learn_schedules(rows).solve(rows, time_limit=10).listing))
    assert len(worked) == 4 and min(worked.values()) >= 4


def test_the_report_of_a_schedule_with_nothing_to_run_across(tmp_path):
    file = saved(tmp_path / "r.csv", [{"nurse": f"N{k % 3}", "ticket": f"T{k}"} for k in range(12)])
    run("learn", file, "--schedule", "--state", tmp_path / "state")
    assert "no second column" in run("report", "--state", tmp_path / "state", "-o", "-").stdout
