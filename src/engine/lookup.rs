//! Reads what a preview needs and a loop does not cache, for the one write that is being looked at.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;

use crate::{
    api::{Change, Key, Kind, Name, Query},
    cluster::{Freshness, Reader},
};

#[derive(Clone, PartialEq)]
pub struct Question {
    /// An object of which the loop keeps only a summary, with the `resourceVersion` of that summary.
    pub object: Option<(Kind, Key, Name)>,
    /// What the rollout's report reads and the loop does not watch.
    pub queries: Vec<Query>,
}

#[derive(Default)]
pub struct Answer {
    /// `None` if it could not be read, or has changed since the write was planned.
    pub object: Option<Value>,
    pub lists: Vec<(Kind, Change)>,
}

#[derive(Default)]
pub struct Lookup {
    asked: watch::Sender<Option<Question>>,
    answered: watch::Sender<Option<(Question, Arc<Answer>)>>,
}

impl Lookup {
    /// The answer, if it has arrived. Otherwise the question replaces any that is still waiting.
    pub fn ask(&self, question: Question) -> Option<Arc<Answer>> {
        if question.object.is_none() && question.queries.is_empty() {
            return Some(Arc::default());
        }
        self.asked.send_if_modified(|asked| asked.replace(question.clone()).as_ref() != Some(&question));
        self.answered.borrow().as_ref().filter(|(known, _)| *known == question).map(|(_, answer)| answer.clone())
    }

    /// Answers one question at a time, and calls `notify` after each.
    pub async fn serve(&self, reader: &dyn Reader, notify: impl Fn()) {
        let mut questions = self.asked.subscribe();
        questions.mark_changed();
        while questions.changed().await.is_ok() {
            let Some(question) = questions.borrow_and_update().clone() else { continue };
            let answer = read(reader, &question).await;
            self.answered.send_replace(Some((question, Arc::new(answer))));
            notify();
        }
    }
}

async fn read(reader: &dyn Reader, question: &Question) -> Answer {
    let mut answer = Answer::default();
    if let Some((kind, key, version)) = &question.object {
        let found = reader.get(*kind, key).await.ok().flatten();
        answer.object = found.filter(|object| object["metadata"]["resourceVersion"] == version.as_str());
    }
    for query in &question.queries {
        let list = reader.list(query, Freshness::Cached).await;
        answer.lists.push((query.kind, list.map_or_else(Change::Interrupted, Change::Listed)));
    }
    answer
}
