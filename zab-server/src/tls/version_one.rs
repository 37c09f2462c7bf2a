//! X.509 certificates of version 1, which Java accepts and `openssl x509 -req` long made by default.
//!
//! webpki reads only version 3. Such a certificate is therefore shown to it relabelled, as one of
//! version 3 with no extensions, while its issuer's signature is checked on the original bytes.

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};
use x509_parser::asn1_rs::{Any, FromDer};

use super::der::sequence;

/// The optional first field of the signed part.
const VERSION_THREE: [u8; 5] = [0xa0, 3, 2, 1, 2];

#[derive(Debug)]
pub(super) struct Relabelled<'a> {
    pub certificate: CertificateDer<'static>,
    signed_part: Vec<u8>,
    original_signed_part: &'a [u8],
}

impl<'a> Relabelled<'a> {
    /// `None` unless the certificate is of version 1.
    pub fn of(certificate: &'a [u8]) -> Option<Self> {
        let ([], whole) = Any::from_der(certificate).ok()? else { return None };
        let (signature, signed) = Any::from_der(whole.data).ok()?;
        if signed.data.first() == VERSION_THREE.first() {
            return None;
        }
        let signed_part = sequence(&[&VERSION_THREE, signed.data]);
        Some(Self {
            certificate: sequence(&[&signed_part, signature]).into(),
            signed_part,
            original_signed_part: &whole.data[..whole.data.len() - signature.len()],
        })
    }
}

/// An algorithm that checks the original wherever it is given the relabelled certificate.
#[derive(Debug)]
pub(super) struct OnOriginal<'a> {
    pub algorithm: &'a dyn SignatureVerificationAlgorithm,
    pub relabelled: Option<&'a Relabelled<'a>>,
}

impl SignatureVerificationAlgorithm for OnOriginal<'_> {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let relabelled = self.relabelled.filter(|it| it.signed_part == message);
        let message = relabelled.map_or(message, |it| it.original_signed_part);
        self.algorithm.verify_signature(public_key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
