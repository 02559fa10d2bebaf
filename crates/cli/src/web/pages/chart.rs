//! Stacked bars by day. The labels are HTML, so they keep their size when the bars are stretched.

use maud::{Markup, html};

const SLOT_WIDTH: usize = 10;
const HEIGHT: f64 = 100.0;

pub struct Series {
    pub name: String,
    /// One for each day.
    pub values: Vec<u64>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    pub days: &'a [String],
    pub series: Vec<Series>,
    pub shown_as: fn(u64) -> String,
}

fn sum(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(0, u64::saturating_add)
}

impl Chart<'_> {
    /// The sum of the first so many series on that day.
    fn stacked(&self, series: usize, day: usize) -> u64 {
        sum(self.series[..series]
            .iter()
            .map(|series| series.values[day]))
    }

    fn totals(&self) -> impl Iterator<Item = u64> {
        (0..self.days.len()).map(|day| self.stacked(self.series.len(), day))
    }

    fn bars(&self, most: u64) -> Markup {
        let height_of = |value: u64| value as f64 * HEIGHT / most as f64;
        html! {
            svg.chart viewBox={ "0 0 " (self.days.len() * SLOT_WIDTH) " " (HEIGHT) }
                preserveAspectRatio="none" role="img" aria-label={ (self.title) ", by day" } {
                @for (place, series) in self.series.iter().enumerate() {
                    @for (day, value) in series.values.iter().enumerate().filter(|(_, value)| **value > 0) {
                        @let top = HEIGHT - height_of(self.stacked(place + 1, day));
                        rect class={ "series-" (place) } x=(day * SLOT_WIDTH + 1) width=(SLOT_WIDTH - 2)
                            y=(format!("{top:.2}")) height=(format!("{:.2}", height_of(*value))) {
                            title { (self.days[day]) ", " (series.name) ": " ((self.shown_as)(*value)) }
                        }
                    }
                }
            }
        }
    }

    fn table(&self) -> Markup {
        html! {
            details {
                summary { "The numbers" }
                div.scroll tabindex="0" role="group" aria-label={ (self.title) ", as a table" } {
                    table {
                        tr { th { "Day" } @for series in &self.series { th { (series.name) } } }
                        @for (day, _) in self.totals().enumerate().filter(|(_, total)| *total > 0) {
                            tr {
                                td { (self.days[day]) }
                                @for series in &self.series { td { ((self.shown_as)(series.values[day])) } }
                            }
                        }
                    }
                }
            }
        }
    }

    /// `None` if every value is zero.
    pub fn drawn(&self) -> Option<Markup> {
        let most = self.totals().max().filter(|most| *most > 0)?;
        let total_of = |series: &Series| (self.shown_as)(sum(series.values.iter().copied()));
        Some(html! {
            div.card {
                p.figure { ((self.shown_as)(sum(self.totals()))) span.muted { " in all" } }
                p.axis.muted { "Highest day: " ((self.shown_as)(most)) }
                (self.bars(most))
                p.axis.muted { span { (self.days.first()?) } span { (self.days.last()?) } }
                ul.legend {
                    @for (place, series) in self.series.iter().enumerate() {
                        li class={ "series-" (place) } { (series.name) ": " (total_of(series)) }
                    }
                }
                (self.table())
            }
        })
    }
}
