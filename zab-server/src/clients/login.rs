//! The requests by which a connection gains identities, and the refusal of one that lacks them.
//!
//! Their replies carry no zxid. The caller makes sure that no earlier request awaits its reply.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::BufMut;
use zab_core::Zxid;

use super::conversation::Conversation;
use super::fault::Fault;
use super::service::Shared;
use super::{Access, digest_md5};
use crate::tree::Scheme;
use crate::wire::{ErrorCode, put_nullable, put_sized, reply};

/// Handles an auth request.
pub fn authenticate(
    access: &Access,
    conversation: &mut Conversation,
    xid: i32,
    scheme: &[u8],
    credential: &[u8],
) {
    let credentials = &mut conversation.credentials;
    let is_accepted = match (Scheme::named(scheme), &access.ensemble_names) {
        (Some(Scheme::Digest), _) if access.schemes.has(Scheme::Digest) => {
            access.add_digest(credential, credentials).is_ok()
        }
        // These come with the connection.
        (Some(scheme @ (Scheme::Ip | Scheme::X509)), _) => credentials.has(scheme),
        (None, Some(names)) if scheme == b"ensemble" => {
            let is_ours = names.iter().any(|name| name.as_bytes() == credential);
            if !is_ours && !names.is_empty() && !credential.is_empty() {
                // With no reply, so that the client tries its other addresses.
                return conversation.fail(Fault::OtherEnsemble);
            }
            true
        }
        _ => false,
    };
    if is_accepted {
        reply::success(conversation.outbox.tail(), xid, Zxid::ZERO, |_| {});
    } else {
        reply::failure(conversation.outbox.tail(), xid, Zxid::ZERO, ErrorCode::AUTH_FAILED);
        conversation.fail(Fault::AuthFailed);
    }
    conversation.traffic.count_reply(Duration::ZERO);
}

/// Ends a connection that asks for something before it has an identity that is required.
#[cold]
pub fn refuse_stranger(conversation: &mut Conversation, xid: i32) {
    let error = ErrorCode::SESSION_CLOSED_REQUIRE_AUTH;
    reply::failure(conversation.outbox.tail(), xid, Zxid::ZERO, error);
    conversation.traffic.count_reply(Duration::ZERO);
    conversation.fail(Fault::Unauthenticated);
}

/// A connection's SASL exchange. It gets one, and so one guess at a password.
#[derive(Debug, Default)]
pub enum Sasl {
    #[default]
    Unstarted,
    Challenged {
        nonce: Box<str>,
    },
    Over,
}

impl Sasl {
    /// Handles a sasl request.
    pub fn step(
        &mut self,
        shared: &Shared,
        conversation: &mut Conversation,
        xid: i32,
        token: &[u8],
    ) {
        let access = &shared.settings.access;
        let answer = self.answer(shared, conversation, token);
        let is_required = access.required.contains(&Scheme::Sasl);
        let is_excused = access.sasl_users.is_none() || access.allows_failed_sasl && !is_required;
        let out = conversation.outbox.tail();
        if answer.is_some() || is_excused {
            let token = answer.as_deref().map(str::as_bytes);
            reply::success(out, xid, Zxid::ZERO, |out| put_nullable(out, token));
        } else {
            let error = match is_required {
                true => ErrorCode::SESSION_CLOSED_REQUIRE_AUTH,
                false => ErrorCode::AUTH_FAILED,
            };
            // The one error that has a body.
            put_sized(out, |out| {
                out.put_i32(xid);
                out.put_u64(Zxid::ZERO.into());
                out.put_i32(error.0);
                put_nullable(out, None);
            });
            conversation.fail(Fault::SaslFailed);
        }
        conversation.traffic.count_reply(Duration::ZERO);
    }

    fn answer(
        &mut self,
        shared: &Shared,
        conversation: &mut Conversation,
        token: &[u8],
    ) -> Option<String> {
        let access = &shared.settings.access;
        let users = access.sasl_users.as_ref()?;
        match std::mem::replace(self, Self::Over) {
            // A first token would try to resume an earlier exchange, which a server may ignore.
            Self::Unstarted => {
                let nonce = BASE64_STANDARD.encode(shared.environment.password().0);
                let challenge = digest_md5::challenge(&nonce);
                *self = Self::Challenged { nonce: nonce.into() };
                Some(challenge)
            }
            Self::Challenged { nonce } => {
                let (user, proof) = digest_md5::verify(token, &nonce, users)?;
                let is_super = access.super_users.contains(user);
                conversation.credentials.add(Scheme::Sasl, user.as_bytes(), is_super).ok()?;
                Some(proof)
            }
            Self::Over => None,
        }
    }
}
