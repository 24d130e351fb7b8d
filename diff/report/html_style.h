/* The page's style sheet. Phases are p0 to p3, and the sides a and b. */
#ifndef RL_DIFF_REPORT_HTML_STYLE_H
#define RL_DIFF_REPORT_HTML_STYLE_H

static const char rl_html_style[] =
    ":root{color-scheme:light dark;--ink:#1c2127;--dim:#626b76;--line:#dfe3e8;--pane:#f4f6f8;"
    "--paper:#fff;--bad:#c01c28;--tint:#fdecec;--good:#1a7f37}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e3e6ea;--dim:#9aa3ad;--line:#363c44;"
    "--pane:#20252b;--paper:#15181c;--bad:#ff7b72;--tint:#3a2022;--good:#56d364}}\n"
    "body{font:14px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1140px;margin:24px auto;padding:0 16px;overflow-wrap:anywhere}\n"
    "h1{font-size:22px;color:var(--good)}h1.bad{color:var(--bad)}h2{font-size:16px;margin:28px 0 "
    "4px}\n"
    "p,ul{margin:4px 0}a{color:inherit}small,figcaption,.key{color:var(--dim);font-size:12px}\n"
    ".first{border-left:4px solid;background:var(--pane);padding:6px 12px;margin:8px 0}\n"
    ".first span{color:var(--ink)}\n"
    ".p0{color:#8b949e}.p1{color:#2f7ed8}.p2{color:#e07b00}.p3{color:#a259d9}\n"
    "svg text{fill:var(--dim);font-size:11px}.wide,figure>svg{width:100%;display:block}\n"
    "circle{stroke:currentColor;fill:transparent}circle.bad{fill:currentColor}"
    ".ring{stroke-width:2}\n"
    "path{fill:none;vector-effect:non-scaling-stroke}.grid{stroke:var(--line)}.plot{fill:var(--"
    "pane)}\n"
    ".guide{stroke:var(--dim);stroke-dasharray:3 "
    "3}.lost{fill:#e5484d40}.subnormal{fill:#f5c21140}\n"
    ".a{fill:#2f7ed899}.b{stroke:var(--ink)}\n"
    ".figures{display:flex;flex-wrap:wrap;gap:8px 24px}figure{margin:8px 0;flex:0 1 550px}\n"
    ".small{width:150px;height:22px;display:block;background:var(--pane)}\n"
    "table{border-collapse:collapse;width:100%}td,th{padding:2px 8px;text-align:left;"
    "border-bottom:1px solid var(--line)}\n"
    "th{position:sticky;top:0;background:var(--paper);white-space:nowrap}\n"
    ".n{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    "td.bad{color:var(--bad);background:var(--tint)}tr{scroll-margin-top:40vh}"
    "tr:target{outline:2px solid var(--ink)}\n"
    "mark{background:var(--bad);color:var(--paper);border-radius:3px;padding:0 5px;font-size:12px;"
    "white-space:nowrap}\n";

#endif
