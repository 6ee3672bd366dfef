//! The P-256 keys that sign and verify receipts.

use std::path::Path;

use aws_lc_rs::{
    digest::{SHA256, digest},
    encoding::AsDer,
    rand::SystemRandom,
    signature::{
        ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair, ParsedPublicKey,
    },
};
use runwitness_core::{
    Diagnostic::{Internal, InvalidOption},
    Problem,
    base::json::MAX_REPLY_BYTES,
    proof::receipt::{Receipt, Signature, Statement},
};
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer, pem::PemObject};

use crate::disk;

pub struct SigningKey(EcdsaKeyPair);

pub struct PublicKey(ParsedPublicKey);

fn read_pem(path: &Path, flag: &str) -> Result<Vec<u8>, Problem> {
    let bytes = disk::read(path, MAX_REPLY_BYTES)
        .map_err(|error| InvalidOption.at(format!("{flag}: {}", error.kind())))?;
    let text = runwitness_core::base::json::file_text(&bytes, MAX_REPLY_BYTES);
    Ok(text.map_err(|why| InvalidOption.at(format!("{flag}: {why}")))?.as_bytes().to_vec())
}

impl SigningKey {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let unfit =
            || InvalidOption.at("--signing-key: expected a P-256 private key in PEM, with no passphrase");
        let der = PrivateKeyDer::from_pem_slice(&read_pem(path, "--signing-key")?).map_err(|_| unfit())?;
        EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_ASN1_SIGNING, der.secret_der())
            .map(Self)
            .map_err(|_| unfit())
    }

    fn sign(&self, bytes: &[u8]) -> Result<Signature, Problem> {
        let signature = self.0.sign(&SystemRandom::new(), bytes).map_err(|_| Internal)?;
        let public_key = self.0.public_key().as_der().map_err(|_| Internal)?;
        Ok(Signature {
            bytes: signature.as_ref().to_vec(),
            key_hint: digest(&SHA256, public_key.as_ref()).as_ref().to_vec(),
        })
    }
}

/// The text of a receipt's file. It is signed if there is a key and the verdict is a success.
pub fn receipt_file(statement: &Statement, key: Option<&SigningKey>) -> Result<String, Problem> {
    match key {
        Some(key) if statement.may_be_signed() => statement.signed_file(|bytes| key.sign(bytes)),
        Some(_) | None => Ok(statement.unsigned_file()),
    }
}

impl PublicKey {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let unfit = || InvalidOption.at("--key: expected a P-256 public key in PEM");
        let der = SubjectPublicKeyInfoDer::from_pem_slice(&read_pem(path, "--key")?).map_err(|_| unfit())?;
        ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, der.as_ref()).map(Self).map_err(|_| unfit())
    }

    pub fn open(&self, receipt: &Receipt) -> Result<Statement, Problem> {
        receipt.verified(|bytes, signature| self.0.verify_sig(bytes, signature).is_ok())
    }
}
