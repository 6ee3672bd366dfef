//! The replies that a plan rests on. Planning notes each read that it lacks, and is run again once those are made.

use std::{cell::RefCell, collections::HashMap};

use serde_json::Value;

use crate::{
    Diagnostic::{self, ServiceReplyMalformed},
    google::read::{self, ReadError, Reply, Request},
};

#[derive(Default)]
pub struct Recording {
    replies: HashMap<Request, Reply>,
    wanted: RefCell<Vec<Request>>,
}

impl Recording {
    /// The reads that the last run lacked. Its result counts only if there are none.
    pub fn take_wanted(&mut self) -> Vec<Request> {
        self.wanted.take()
    }

    pub fn add(&mut self, request: Request, reply: Reply) {
        self.replies.insert(request, reply);
    }

    pub(crate) fn bytes(&self, request: Request) -> Result<&[u8], ReadError> {
        if let Some(reply) = self.replies.get(&request) {
            return reply.as_deref().map_err(|error| *error);
        }
        if !self.wanted.borrow().contains(&request) {
            self.wanted.borrow_mut().push(request);
        }
        Err(ReadError::Unavailable)
    }

    /// A resource, or `None` if it does not exist.
    pub(crate) fn resource(&self, request: Request) -> Result<Option<Value>, Diagnostic> {
        match self.bytes(request) {
            Ok(body) => {
                read::admit(body).ok().filter(Value::is_object).map(Some).ok_or(ServiceReplyMalformed)
            }
            Err(ReadError::NotFound) => Ok(None),
            Err(ReadError::TooLarge) => Err(ServiceReplyMalformed),
            Err(error) => Err(error.diagnostic()),
        }
    }
}
