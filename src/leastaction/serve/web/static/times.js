// The service's times as people read and type them. A time `t` is on the model's clock, and a
// `wall` time is what a clock on the wall says, in seconds since its own 1970.

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const LENGTHS = [1, 5, 15, 30, ...[1, 5, 15, 30].map((x) => x * MINUTE), ...[1, 2, 4, 8].map((x) => x * HOUR), DAY, 2 * DAY, 7 * DAY, 30 * DAY];
const UNITS = [[DAY, "day"], [HOUR, "hour"], [MINUTE, "minute"], [1, "second"]];

const two = (number) => String(number).padStart(2, "0");
const iso = (seconds) => new Date(Math.floor(seconds) * 1000).toISOString().slice(0, -5);
const fraction = (t) => (t - Math.floor(t)).toFixed(6).slice(1).replace(/\.?0*$/, "");
const counted = (count, unit) => `${count} ${unit}${count === 1 ? "" : "s"}`;

function ago(seconds) {
  const [size, unit] = UNITS.find(([each]) => seconds >= Math.max(2 * each, 10)) ?? [];
  return size ? `${counted(Math.floor(seconds / size), unit)} ago` : "just now";
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return tidy(power * [1, 2, 5, 10].find((factor) => factor * power >= least)) * 1;
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.min(Math.floor(high / step) - first + 1, 99) }, (_, i) => (first + i) * step);
}

// Times that are plain numbers. The other clocks have the same methods.
class NumberClock {
  name = "the rows' own units";
  field = "text";
  shown = (t) => tidy(t);
  named = (t) => `time ${tidy(t)}`;
  typed = (t) => String(t); // as a field holds it
  sent = (t) => t;
  read = (text) => [numberIn(text, "time")]; // each time that it may mean
  around = (t) => [t, t]; // the times that may be of the same sample
  round = roundStep;
  lengthShown = (length) => tidy(length);
  lengthSent = (length) => length;
  ticks = (low, high, count) => multiples(low, high, roundStep((high - low) / count)).map((t) => [t, tidy(t)]);
}

// Hours, minutes and seconds, with no date.
class HourClock {
  name = "plant time";
  field = "text";
  lengthSent = (length) => `${length.toFixed(6)}s`;
  round = (least) => LENGTHS.find((each) => each >= least) ?? roundStep(least / DAY) * DAY;
  around = (t) => [t - (t % MINUTE), t - (t % MINUTE) + MINUTE - 1e-4];

  lengthShown(length) {
    const [size, unit] = UNITS.find(([each]) => length % each === 0) ?? UNITS.at(-1);
    return counted(length / size, unit);
  }
  sent(t) {
    return `${two(Math.floor(t / HOUR))}${iso(t).slice(-6)}${fraction(t)}`;
  }
  shown(t) {
    return this.sent(t).replace(/:00$/, "");
  }
  named(t) {
    return `${this.shown(t)} ${this.name}`;
  }
  typed(t) {
    return this.shown(t);
  }
  read(text) {
    const parts = /^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/.exec(text);
    if (!parts) throw new Objection("Write the time as hours and minutes, such as 14:30.");
    return [parts[1] * HOUR + parts[2] * MINUTE + Number(parts[3] ?? 0)];
  }
  ticks(low, high, count) {
    return multiples(Math.max(low, 0), high, this.round((high - low) / count)).map((t) => [t, this.shown(t)]);
  }
}

// Dates: in the service's --timezone, or else in the browser's zone, or as the rows have them if
// those name no zone.
class DateClock extends HourClock {
  field = "datetime-local";

  constructor({ since, lead, zone }) {
    super();
    const numbers = ["year", "month", "day", "hour", "minute", "second"].map((x) => [x, "numeric"]);
    const format = (timeZone) => new Intl.DateTimeFormat("en-US", { timeZone, hourCycle: "h23", ...Object.fromEntries(numbers) });
    try {
      this.format = format(zone ?? undefined);
    } catch {
      [this.format, zone] = [format(undefined), null]; // the browser does not know that zone
    }
    [this.since, this.lead] = [since ?? Infinity, lead];
    if (since !== null) this.name = `${zone ?? this.format.resolvedOptions().timeZone} time`.replaceAll("_", " ").replace(/^UTC time$/, "UTC");
  }
  offset(utc) {
    const parts = Object.fromEntries(this.format.formatToParts(Math.floor(utc) * 1000).map((x) => [x.type, Number(x.value)]));
    return Date.UTC(parts.year, parts.month - 1, parts.day, parts.hour, parts.minute, parts.second) / 1000 - Math.floor(utc);
  }
  wall(t) {
    return t < this.since ? t : t - this.lead + this.offset(t - this.lead);
  }
  // None in an hour that the clocks skip, and two in one that comes twice.
  atWall(wall) {
    if (wall < this.since) return [wall];
    const offsets = new Set([this.offset(wall - DAY), this.offset(wall + DAY)]);
    return [...offsets].map((x) => wall - x + this.lead).filter((t) => Math.abs(this.wall(t) - wall) < 1);
  }
  sent(t) {
    return t < this.since ? iso(t) + fraction(t) : `${iso(t - this.lead)}${fraction(t)}Z`;
  }
  typed(t) {
    return iso(this.wall(t)).replace(/:00$/, "");
  }
  shown(t) {
    const passes = this.atWall(this.wall(t));
    const pass = passes.length < 2 ? "" : t < passes[1] - 1 ? " (first pass)" : " (second pass)";
    return this.typed(t).replace("T", " ") + pass;
  }
  read(text) {
    const wall = Date.parse(`${text}Z`) / 1000;
    if (!/^[1-9]\d{3}-/.test(text) || Number.isNaN(wall)) throw new Objection("Give the whole date and time.");
    const times = this.atWall(wall);
    if (!times.length) throw new Objection(`There is no ${text.replace("T", " ")} in ${this.name}, as the clocks went forward.`);
    return times;
  }
  ticks(low, high, count) {
    const [from, to, least] = [this.wall(low), this.wall(high), (high - low) / count];
    let walls = multiples(from, to, this.round(least));
    if (least > 7 * DAY) {
      const month = (wall) => iso(wall).slice(0, 4) * 12 + (iso(wall).slice(5, 7) - 1);
      const step = [1, 2, 3, 6].find((x) => x * 31 * DAY >= least) ?? 12 * Math.ceil(least / 366 / DAY);
      walls = multiples(month(from) + 1, month(to), step).map((x) => Date.UTC(Math.floor(x / 12), x % 12) / 1000);
    }
    return walls.flatMap((wall, i) => {
      const [day, time] = iso(wall).replace(/:00$/, "").split("T");
      const text = least > 8 * HOUR ? day : i && iso(walls[i - 1]).startsWith(day) ? time : `${time}\n${day}`;
      return this.atWall(wall).slice(0, 1).map((t) => [t, text]);
    });
  }
}

let clock = null;

// Fields have seconds only if the rows are closer than a minute.
function setClock(view) {
  const { kind, now, ...rest } = view.clock;
  const step = view.spacing !== null && view.spacing < MINUTE - 1 ? 1 : MINUTE;
  whenChanged(byId("time"), [kind, rest, step], () => {
    clock = new { numbers: NumberClock, hours: HourClock, dates: DateClock }[kind](rest);
    for (const id of ["time", "until", "from", "to"]) Object.assign(byId(id), { type: clock.field, step, max: "9999-12-31T23:59" });
  });
}

// A time for a field, with no seconds that the field might hide.
const typedRoundly = (t) => clock.typed(clock.field === "text" ? t : t - (t % byId("time").step));

// Round lengths of about so many spacings, from the shortest.
const lengthsOf = (spacings, ...more) => [...new Set([...spacings.map((x) => clock.round(0.95 * x * (current.view.spacing || 1))), ...more])].sort((a, b) => a - b);
