//! The spans of the `tracing` crate, as regions.

use std::sync::atomic::AtomicU32;

use tracing_core::field::{Field, Visit};
use tracing_core::{Subscriber, span};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::api::{Api, Text, api, with_c_string};

/// Records a region from each entry of a span to its exit, under the span's name. An instrumented
/// future is therefore timed only while it is polled.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let subscriber = tracing_subscriber::registry().with(laggard::Layer::new());
/// tracing::subscriber::set_global_default(subscriber).unwrap();
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Layer {
    has_attributes: bool,
}

impl Layer {
    /// A layer that records spans, and none of their fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also sets each field that is a number or a `bool` as an attribute, on the thread that gives it
    /// its value. A thread can have 64.
    #[must_use]
    pub fn with_attributes(self) -> Self {
        Self { has_attributes: true }
    }

    fn sets_attributes(&self) -> bool {
        self.has_attributes && crate::is_enabled()
    }
}

type Edge = unsafe extern "C" fn(&AtomicU32, Text);

fn mark<S>(id: &span::Id, context: &Context<S>, edge: impl FnOnce(&Api) -> Edge)
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    if let Some(api) = api()
        && let Some(span) = context.metadata(id)
    {
        // SAFETY: the name is terminated.
        with_c_string(span.name(), |name| unsafe { edge(api)(&AtomicU32::new(0), name) });
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, span: &span::Attributes, _: &span::Id, _: Context<S>) {
        if self.sets_attributes() {
            span.record(&mut Numbers);
        }
    }

    fn on_record(&self, _: &span::Id, values: &span::Record, _: Context<S>) {
        if self.sets_attributes() {
            values.record(&mut Numbers);
        }
    }

    fn on_enter(&self, id: &span::Id, context: Context<S>) {
        mark(id, &context, |api| api.begin_literal);
    }

    fn on_exit(&self, id: &span::Id, context: Context<S>) {
        mark(id, &context, |api| api.end_literal);
    }
}

/// Text is left out, since each distinct value would use up a name.
struct Numbers;

impl Visit for Numbers {
    fn record_i64(&mut self, field: &Field, value: i64) {
        crate::set_int(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match value.try_into() {
            Ok(value) => self.record_i64(field, value),
            Err(_) => self.record_f64(field, value as f64),
        }
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        crate::set_double(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.record_i64(field, value.into());
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}
