fn handle(path: &'static str) {
    let start = Instant::now();
    gauge!("requests_in_flight").increment(1);
    let code = if path == "/" { "200" } else { "404" };
    counter!("requests_total", "code" => code).increment(1);
    gauge!("requests_in_flight").decrement(1);
    histogram!("request_seconds", "path" => path).record(start.elapsed());
}
