//! A receipt as a file: a bare Statement, or a Sigstore bundle with the Statement in a DSSE envelope.

use base64::{Engine, prelude::BASE64_STANDARD};
use runwitness_crds::ExecutionState;
use serde_json::{Value, json};

use super::Statement;
use crate::{
    Diagnostic::{ReceiptNotProof, ReceiptUnreadable},
    Problem,
    base::json::{self, MAX_REPLY_BYTES, items, text_of},
};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// A file's Statement, before anything in it is believed.
pub struct Receipt {
    payload: Vec<u8>,
    signature: Option<Vec<u8>>,
}

pub struct Signature {
    pub bytes: Vec<u8>,
    /// A hash of the public key, for people. No verifier checks it.
    pub key_hint: Vec<u8>,
}

/// What DSSE has a key sign.
pub fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

impl Statement {
    pub fn unsigned_file(&self) -> String {
        json::pretty(&json!(self))
    }

    /// `sign` is given the bytes to sign. The signature has no key id, since cosign refuses one that is not its own.
    pub fn signed_file<E>(&self, sign: impl FnOnce(&[u8]) -> Result<Signature, E>) -> Result<String, E> {
        let payload = json!(self).to_string();
        let Signature { bytes, key_hint } = sign(&signed_bytes(payload.as_bytes()))?;
        Ok(json::pretty(&json!({
            "mediaType": BUNDLE_TYPE,
            "verificationMaterial": {"publicKey": {"hint": BASE64_STANDARD.encode(key_hint)}},
            "dsseEnvelope": {
                "payload": BASE64_STANDARD.encode(payload),
                "payloadType": PAYLOAD_TYPE,
                "signatures": [{"sig": BASE64_STANDARD.encode(bytes)}],
            },
        })))
    }
}

fn admit(bytes: &[u8]) -> Result<Value, Problem> {
    let text = json::file_text(bytes, MAX_REPLY_BYTES);
    text.and_then(|text| json::admit(text.as_bytes(), MAX_REPLY_BYTES))
        .map_err(|why| ReceiptUnreadable.at(why.to_string()))
}

impl Receipt {
    pub fn read(file: &[u8]) -> Result<Self, Problem> {
        let document = admit(file)?;
        let Some(envelope) = document.get("dsseEnvelope") else {
            let unsigned = Self { payload: file.to_vec(), signature: None };
            return unsigned.unverified().map(|_| unsigned);
        };
        let decode = |text: &Value| {
            BASE64_STANDARD
                .decode(text_of(text))
                .map_err(|_| ReceiptUnreadable.at("dsseEnvelope: not base64"))
        };
        // The type is among the signed bytes, so no signature of ours covers another.
        let signature = match items(&envelope["signatures"]) {
            [only] if envelope["payloadType"] == PAYLOAD_TYPE => Some(decode(&only["sig"])?),
            _ => None,
        };
        Ok(Self { payload: decode(&envelope["payload"])?, signature })
    }

    pub fn is_signed(&self) -> bool {
        self.signature.is_some()
    }

    /// The Statement, on the word of whoever could write the file.
    pub fn unverified(&self) -> Result<Statement, Problem> {
        let read = json::typed::<Statement>(&admit(&self.payload)?, "");
        let mut statement = read.map_err(|misfit| ReceiptUnreadable.at(misfit.to_string()))?;
        statement.is_signed = self.is_signed();
        Ok(statement)
    }

    /// The Statement, if `verify` accepts the signed bytes and the signature.
    pub fn verified(&self, verify: impl FnOnce(&[u8], &[u8]) -> bool) -> Result<Statement, Problem> {
        let Some(signature) = &self.signature else {
            return Err(ReceiptNotProof.at(match self.unverified()?.predicate.state {
                ExecutionState::Succeeded => "it is not signed".to_owned(),
                state => format!("it is not signed, since its verdict is {state:?}"),
            }));
        };
        if !verify(&signed_bytes(&self.payload), signature) {
            return Err(ReceiptNotProof.at("it was edited, or another key signed it"));
        }
        self.unverified().map_err(|_| ReceiptNotProof.at("it is a statement of another type"))
    }
}
