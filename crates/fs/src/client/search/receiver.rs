//! A search on one connection.

use std::collections::VecDeque;

use bytes::BytesMut;
use sandwire_fs_proto::{
    self as proto, ErrorKind, MAX_FOUND_BYTES, Message, Reply, Request, split,
};

use super::finding::{Decoder, Finding};
use crate::Error;
use crate::client::pipeline::{Answer, Pipeline};
use crate::tree::decompressed;

/// 4 MiB may be under way, which fills a link of 200 MB/s with a round trip of 20 ms.
const REQUESTS_AHEAD: usize = 16;

/// What errors call a search, in place of a path.
pub(super) const SEARCH: &str = "cannot search";

pub(super) struct Receiver {
    pipeline: Pipeline,
    number: u32,
    compress: bool,
    asked: VecDeque<Answer>,
    /// The beginning of a finding whose rest has not come.
    input: BytesMut,
    decoder: Decoder,
    has_ended: bool,
}

impl Receiver {
    pub(super) async fn begin(
        pipeline: Pipeline,
        number: u32,
        request: &Request,
        directory: &str,
        compress: bool,
    ) -> Result<Self, Error> {
        let begun = pipeline.send(request.clone());
        let mut receiver = Self {
            pipeline,
            number,
            compress,
            asked: VecDeque::new(),
            input: BytesMut::new(),
            decoder: Decoder::default(),
            has_ended: false,
        };
        receiver.ask_ahead();
        match begun.await? {
            Reply::Done {} => Ok(receiver),
            reply => {
                let is_about_directory = !matches!(
                    reply,
                    Reply::Err { kind: ErrorKind::Invalid | ErrorKind::TooLarge, .. }
                );
                let subject = if is_about_directory { directory } else { SEARCH };
                Err(receiver.pipeline.refusal(subject, "search", reply))
            }
        }
    }

    fn ask_ahead(&mut self) {
        while self.asked.len() < REQUESTS_AHEAD {
            let more = Request::More { search: self.number, pack: self.compress };
            self.asked.push_back(self.pipeline.send(more));
        }
    }

    /// The findings that the next reply completes.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<Finding>>, Error> {
        if self.has_ended {
            return Ok(None);
        }
        self.ask_ahead();
        let Some(answer) = self.asked.pop_front() else { return Ok(None) };
        let reply = tokio::select! {
            biased;
            reply = answer => reply?,
            error = self.pipeline.lost() => return Err(error),
        };
        let undecodable = || Error::protocol("findings that do not decode");
        match reply {
            Reply::Found { len: len @ 1..=MAX_FOUND_BYTES, data } => {
                self.input.extend_from_slice(&decompressed(&data, len).map_err(|_| undecodable())?);
            }
            other => return Err(Error::unexpected(SEARCH, other)),
        }
        let mut findings = Vec::new();
        while !self.has_ended
            && let Some(body) = split(&mut self.input).map_err(|_| undecodable())?
        {
            let (_, finding) = proto::Finding::decode(body).map_err(|_| undecodable())?;
            self.has_ended = matches!(finding, proto::Finding::End { .. });
            findings.extend(self.decoder.decode(finding)?);
        }
        Ok(Some(findings))
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        drop(self.pipeline.send(Request::Stop { search: self.number }));
    }
}
