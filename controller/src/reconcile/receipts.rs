//! Stores the receipt of a finish before the status that shows it.
//!
//! A crash between the two writes leaves a second receipt of the same verdict. None is ever lost.

use runwitness_core::{
    Diagnostic::Internal,
    base::names::Digest,
    observation::record::Record,
    proof::receipt::{ObjectRef, Statement},
};

use super::Pass;
use crate::{cluster::ApiError, signing::receipt_file, telemetry::log_receipt};

/// The last receipt that was made. A signature differs each time, so a write that is tried again needs the same one.
#[derive(Default)]
pub struct LastReceipt(Option<Box<(Statement, String)>>);

impl LastReceipt {
    pub async fn store(&mut self, pass: &Pass<'_>, mut statement: Statement) -> Result<Digest, ApiError> {
        let Pass { context, object, .. } = pass;
        let (namespace, name) = (object.key.namespace.to_string(), object.key.name.to_string());
        statement.predicate.observation = Some(ObjectRef { namespace, name });
        self.0.take_if(|last| last.0 != statement);
        let (_, text) = &**self.0.get_or_insert_with(|| {
            let text = receipt_file(&statement, context.signing_key.as_ref()).unwrap_or_else(|_| {
                tracing::error!(object = %object.key, code = Internal.code(), "the receipt could not be signed");
                statement.unsigned_file()
            });
            Box::new((statement, text))
        });
        let record = Record::read(text.clone()).map_err(|_| ApiError::Refused(422))?;
        context.cluster.create_receipt(&object.key.namespace, &record, false).await?;
        log_receipt(&object.key.to_string(), &record.text);
        Ok(record.digest())
    }
}
