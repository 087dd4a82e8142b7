//! Any body, as the request or the response of any method.

#![no_main]

use sandwire_session_proto::{Request, Response, frame};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = frame::split(&mut bytes.into());
    let body = bytes.get(4..).unwrap_or_default();
    if let Ok(request) = Request::parse(body)
        && let Ok(method) = request.method()
    {
        _ = method.canonical_request(&request);
    }
    if let Ok(response) = Response::parse(body) {
        <sandwire_session_proto::Method as strum::VariantArray>::VARIANTS
            .iter()
            .for_each(|method| _ = method.canonical_response(&response));
    }
});
