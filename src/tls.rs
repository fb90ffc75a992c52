//! The cryptography behind HTTPS and `mqtts`.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is known to cross-build for old boards")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
