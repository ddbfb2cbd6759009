"""The clients that speak S3's protocol: for S3 and its likes, and for public buckets of Google Cloud Storage."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import quote, unquote_plus, urlencode

from chunkbook.storage.access import is_true
from chunkbook.storage.remote.connections import Response, reading
from chunkbook.storage.remote.failures import Failure, NoCredentials, StatusFailure, has_status
from chunkbook.storage.remote.http_buckets import BucketRequest, HttpBucket, size_in
from chunkbook.storage.remote.interface import KeyPage

_DEFAULT_REGION = "us-east-1"
_REGION_NAME = re.compile(r"[A-Za-z0-9-]+")
_GOOGLE_ENDPOINT = "https://storage.googleapis.com"
_WRONG_REGION_CODES = ("IllegalLocationConstraintException", "AuthorizationHeaderMalformed")
"""A 400 with one of these means what a 301 does. Regions that an account must opt in to answer with the first."""


class _ListedLikeS3(HttpBucket):
    def list_page(self, prefix: str, is_recursive: bool, page: str) -> KeyPage:
        query = {"list-type": "2", "encoding-type": "url", "prefix": prefix}
        if not is_recursive:
            query["delimiter"] = "/"
        if page:
            query["continuation-token"] = page
        root = self._listing(query, "ListBucketResult")

        decode = unquote_plus if root.findtext("{*}EncodingType") == "url" else str
        sizes = {}
        for item in root.iterfind("{*}Contents"):
            sizes[decode(item.findtext("{*}Key", ""))] = size_in(item.findtext("{*}Size"))
        folders = [decode(item.text or "") for item in root.iterfind("{*}CommonPrefixes/{*}Prefix")]
        next_page = root.findtext("{*}NextContinuationToken", "")
        if is_true(root.findtext("{*}IsTruncated")) and not next_page:
            raise Failure("the bucket's listing is cut short, and does not say how to go on")
        return KeyPage(sizes, folders, next_page)


def _url(bucket_url: str, request: BucketRequest) -> str:
    url = f"{bucket_url}/{quote(request.key, errors='surrogateescape')}"
    if request.query:
        url += "?" + urlencode(request.query, quote_via=quote, errors="surrogateescape")
    return url


class PublicGoogleBucket(_ListedLikeS3):
    """Reads a bucket of Google Cloud Storage without credentials."""

    def _request(self, request: BucketRequest) -> Response:
        endpoint = self.settings.config.get("base_url", _GOOGLE_ENDPOINT).rstrip("/")
        return self._send(request.method, _url(f"{endpoint}/{self.name}", request), request.headers)


class S3Bucket(_ListedLikeS3):
    """Reads a bucket on S3. It finds the bucket's region, and does without stale keys if the bucket is public."""

    def _request(self, request: BucketRequest) -> Response:
        if self.keys is None:
            return self._unsigned(request)
        if self.settings.were_keys_given:
            return self._signed(request)
        return self._signed_or_unsigned(request)

    def _signed_or_unsigned(self, request: BucketRequest) -> Response:
        """Try both ways, beginning with the one that worked last. If both fail, the keys' failure is the one to tell.

        Keys that were only found on this machine may be stale, and S3 refuses those even where it would answer anyone.
        """
        order = (False, True) if self.works_only_unsigned else (True, False)
        refusals = {}
        for is_signed in order:
            try:
                response = self._signed(request) if is_signed else self._unsigned(request)
            except Failure as failure:
                if not _may_be_about_keys(failure):
                    raise
                refusals[is_signed] = failure
            else:
                self.works_only_unsigned = not is_signed
                return response
        raise refusals[True]

    def _unsigned(self, request: BucketRequest) -> Response:
        return self._in_its_region(request, keys=None)

    def _signed(self, request: BucketRequest) -> Response:
        """Send a signed request, and once more if the keys turn out to have expired and there are newer ones."""
        assert self.keys is not None
        keys = self.keys.current()
        try:
            return self._in_its_region(request, keys)
        except StatusFailure as failure:
            # The answer to HEAD has no body, and so no code.
            may_have_expired = _may_be_about_keys(failure) if request.method == "HEAD" else failure.blames_keys
            if not may_have_expired or not self.keys.renew(keys):
                raise
        return self._in_its_region(request, self.keys.current())

    def _in_its_region(self, request: BucketRequest, keys: Mapping[str, str] | None) -> Response:
        """Send a request, and once more if the answer shows that the bucket is in another region."""
        tried = self.region or _DEFAULT_REGION
        try:
            return self._send_to(tried, request, keys)
        except StatusFailure as failure:
            region = self._true_region(failure, tried)
            if region == tried:
                raise
        self.note_region(region)
        return self._send_to(region, request, keys)

    def _send_to(self, region: str, request: BucketRequest, keys: Mapping[str, str] | None) -> Response:
        url = _url(self._bucket_url(region), request)
        headers = dict(request.headers)
        if keys is not None:
            from chunkbook.storage.remote.aws_keys import signed

            if self.settings.requester_pays:
                headers["x-amz-request-payer"] = "requester"
            headers = signed(request.method, url, headers, keys=keys, region=region)
        return self._send(request.method, url, headers)

    def _bucket_url(self, region: str) -> str:
        config = self.settings.config
        is_in_host_name = is_true(config.get("virtual_hosted_style_request"))
        if "endpoint" in config:
            endpoint = config["endpoint"].rstrip("/")
            return endpoint if is_in_host_name else f"{endpoint}/{self.name}"
        host = f"s3.{region}.amazonaws.com.cn" if region.startswith("cn-") else f"s3.{region}.amazonaws.com"
        return f"https://{self.name}.{host}" if is_in_host_name else f"https://{host}/{self.name}"

    def _true_region(self, failure: StatusFailure, tried: str) -> str:
        """Return the region that a failure names, or else the one in the bucket's own headers, as the AWS tools do."""
        if not _may_be_wrong_region(failure):
            return tried
        region = failure.region
        if not region:
            try:
                with reading(self._send("HEAD", self._bucket_url(tried), {})):
                    return tried
            except StatusFailure as about_bucket:
                region = about_bucket.region
        return region if _REGION_NAME.fullmatch(region) else tried


def _may_be_wrong_region(failure: StatusFailure) -> bool:
    if failure.status == HTTPStatus.BAD_REQUEST:
        return failure.code in (*_WRONG_REGION_CODES, "")
    return failure.status in (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.FOUND, HTTPStatus.TEMPORARY_REDIRECT)


def _may_be_about_keys(failure: Failure) -> bool:
    statuses = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    return isinstance(failure, NoCredentials) or has_status(failure, *statuses)
